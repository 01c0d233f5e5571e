package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
)

// ErrLimit is wrapped by every refusal of an input that is too large or too
// deep to be genuine.
var ErrLimit = errors.New("limit exceeded")

const (
	maxLayers = 4    // compression inside compression
	headSize  = 1024 // bytes examined to recognise a format
	utf8BOM   = "\xef\xbb\xbf"
)

// A Stream is a file's content as UTF-8 text.
//
// Damage to compressed data is not a read error: whatever can be decoded is
// delivered, with 16 NUL bytes where some was skipped, and Faults tells the
// rest. A Stream is for one goroutine at a time.
type Stream struct {
	text        io.Reader
	stored      storedReader
	layers      []*layer // outermost first
	compression string
	bomSize     int64
	utf16       bool
	faults      []Fault // with offsets in the innermost layer's output
	effort      effort
}

// storedReader counts the stored bytes read, for the decompression limit.
type storedReader struct {
	content
	count atomic.Int64
}

func (r *storedReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// Open finds the compression and the encoding from the content. It returns a
// *ForeignError for content that it recognises as something other than JSON.
// Naming the file in an error is left to the caller.
func (f File) Open() (*Stream, error) {
	s, head, err := f.openText()
	if err != nil {
		return nil, err
	}
	if foreign := recognise(f.Path, head); foreign != nil {
		_ = s.Close()
		return nil, foreign
	}
	return s, nil
}

// openText also returns the start of the text, valid until the first Read.
func (f File) openText() (*Stream, []byte, error) {
	if f.open == nil {
		f = Local(f.Path)
	}
	c, err := f.open()
	if err != nil {
		return nil, nil, cause(err)
	}
	s := &Stream{stored: storedReader{content: c}, effort: effort{size: f.Size}}
	if c.random != nil {
		s.effort.size = c.random.Size()
	}
	if f.charged != nil {
		s.effort.archive, s.effort.charged = f.allowance, f.charged
	}
	head, err := s.unwrap()
	if err != nil {
		_ = s.Close()
		return nil, nil, cause(err)
	}
	return s, head, nil
}

// unwrap stacks decoders on the stored bytes until text comes out.
func (s *Stream) unwrap() ([]byte, error) {
	r, head, err := peek(&s.stored)
	for err == nil && compressionOf(head) != "" {
		if err := s.addLayer(compressionOf(head), r); err != nil {
			return nil, err
		}
		r, head, err = peek(s.layers[len(s.layers)-1])
	}
	if err != nil {
		return nil, err
	}
	if order, bomSize, ok := detectUTF16(head); ok {
		s.utf16, s.bomSize = true, int64(bomSize)
		_, _ = r.Discard(bomSize) // already buffered
		r, head, err = peek(unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Reader(r))
	} else if bytes.HasPrefix(head, []byte(utf8BOM)) {
		s.bomSize, head = int64(len(utf8BOM)), head[len(utf8BOM):]
		_, _ = r.Discard(len(utf8BOM))
	}
	s.text = r
	return head, err
}

// peek looks at the start of r. Its buffer is small, so that large reads
// bypass it.
func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, 4*headSize)
	head, err := buffered.Peek(headSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, err
}

// detectUTF16 goes by the byte order mark or, without one, by the zero half of
// the ASCII characters with which JSON starts.
func detectUTF16(head []byte) (order unicode.Endianness, bomSize int, ok bool) {
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return unicode.LittleEndian, 2, true
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return unicode.BigEndian, 2, true
	case len(head) < 4:
		return order, 0, false
	}
	little, big := true, true
	for i := 0; i+1 < min(len(head), 6); i += 2 {
		little = little && isASCIIText(head[i]) && head[i+1] == 0
		big = big && head[i] == 0 && isASCIIText(head[i+1])
	}
	if little {
		return unicode.LittleEndian, 0, true
	}
	return unicode.BigEndian, 0, big
}

func isASCIIText(c byte) bool {
	return ' ' <= c && c <= '~' || c == '\t' || c == '\n' || c == '\r'
}

// Read implements io.Reader.
func (s *Stream) Read(p []byte) (int, error) {
	if s.text == nil {
		return 0, fs.ErrClosed
	}
	return s.text.Read(p)
}

// Close releases the file and the decoders. A second call does nothing.
func (s *Stream) Close() error {
	stored := s.stored.ReadCloser
	if stored == nil {
		return nil
	}
	for _, l := range s.layers {
		l.decoder.Close()
	}
	s.text, s.stored.ReadCloser = nil, nil
	return stored.Close()
}

// Plain gives random access to text that is stored as it is, until Close.
// Offsets start after any byte order mark, as they do for Read. It is safe for
// concurrent use and does not disturb Read.
func (s *Stream) Plain() (r io.ReaderAt, size int64, ok bool) {
	if s.stored.random == nil || s.compression != "" || s.utf16 {
		return nil, 0, false
	}
	size = s.stored.random.Size() - s.bomSize
	return io.NewSectionReader(s.stored.random, s.bomSize, size), size, true
}

// Consumed returns how many stored bytes Read has used. Unlike the other
// methods, it may be called while another goroutine reads.
func (s *Stream) Consumed() int64 { return s.stored.count.Load() }

// Compression returns the outermost compression: "gzip", "zstd" or "".
func (s *Stream) Compression() string { return s.compression }

// ReadAll returns a small file's content, decompressed. Text comes as UTF-8,
// and anything else as it is. Damage is an error, as is more than limit bytes
// of content. Naming the file in an error is left to the caller.
func ReadAll(f File, limit int64) ([]byte, error) {
	s, _, err := f.openText()
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Close() }()
	data, err := io.ReadAll(io.LimitReader(s, min(limit, math.MaxInt64-1)+1))
	if err != nil {
		return nil, cause(err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: the content is larger than %d bytes", ErrLimit, limit)
	}
	if err := s.refuseFaults(FaultCut, FaultCorrupt, FaultChecksum, FaultTrailing); err != nil {
		return nil, err
	}
	return data, nil
}

// refuseFaults returns an error for the first fault of these kinds, if any.
func (s *Stream) refuseFaults(kinds ...string) error {
	for _, fault := range s.Faults() {
		if slices.Contains(kinds, fault.Kind) {
			return fmt.Errorf("%s after %d bytes of content: copy the file again", faultPhrases[fault.Kind], fault.Offset)
		}
	}
	return nil
}

// Inherited returns the damage that was met in taking this part out of its file.
func (s *Stream) Inherited() []Damage { return s.stored.damage }
