// Package inflate reads gzip streams (RFC 1951 and 1952). It is faster than the
// standard library on traces, whose matches are long, and it recovers as much as
// possible from a damaged file.
package inflate

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/checksum"
	"github.com/kinetrace/kinetrace/internal/codec/vector"
)

// The kinds of damage that Read reports, each after every byte that could be
// decoded before it.
var (
	ErrCut      = errors.New("compressed data is cut short")
	ErrCorrupt  = errors.New("compressed data is corrupt")
	ErrChecksum = errors.New("compressed data fails its checksum")
	ErrTrailing = errors.New("stray bytes follow the compressed data")
)

const (
	historySize = 32 << 10  // the farthest that a match reaches back
	outSize     = 256 << 10 // a power of two, for masking
	outSlack    = 400       // the longest match, 258, and a whole copy
)

// buffers is all of a Reader's large state. As fixed arrays behind one
// pointer, they cost the inner loop one register and no bounds checks.
type buffers struct {
	litLen, distance code
	short            vectorTables
	in               [inSize + inSlack]byte
	out              [outSize + outSlack]byte
}

// Buffers are reused, since touching fresh memory costs as much as decoding a
// small file, and a job can have thousands of files.
var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

type state uint8

const (
	atHeader state = iota
	atBlock
	inStored
	inCoded
	atTrailer
	afterMember
)

// A Reader decompresses all the members of a gzip stream, in constant memory.
// It skips zero padding after a member.
type Reader struct {
	*buffers
	input

	vectorised bool // the assembly may run
	state      state
	finalBlock bool
	fixedCodes bool // litLen and distance hold the fixed codes
	storedLeft int
	log        blockLog

	// Stream offsets behind which Resync does not look.
	floor    int64 // no new member can start before this
	searched int64 // the farthest failure so far

	// target is out or, during readDirectly, the caller's buffer. Decoding pauses at limit.
	target             []byte
	limit              uint
	delivered, decoded uint // target[delivered:decoded] awaits Read
	crc                checksum.Digest
	size               uint32
	err                error
}

// NewReader returns a Reader of src. It reads nothing yet, and later reads
// ahead.
func NewReader(src io.Reader) *Reader {
	b := bufferPool.Get().(*buffers)
	return &Reader{buffers: b, input: input{src: src, buf: b.in[:inSize]}, target: b.out[:], vectorised: vector.AVX2}
}

// Close gives up the Reader's memory for reuse. It does not close the source.
func (z *Reader) Close() {
	if z.buffers != nil {
		bufferPool.Put(z.buffers)
	}
	*z = Reader{err: fs.ErrClosed}
}

// Read implements io.Reader. After ErrChecksum, reading may simply go on. After
// ErrCut, ErrCorrupt or ErrTrailing it may go on if Resync finds a member.
func (z *Reader) Read(p []byte) (int, error) {
	for z.delivered == z.decoded {
		if err := z.err; err != nil {
			if errors.Is(err, ErrChecksum) {
				z.err = nil
			}
			return 0, err
		}
		z.refill()
	}
	n := z.deliver(p)
	for z.vectorised && z.hasMoreOfMember() && len(p)-n > 2*historySize {
		if n >= historySize {
			return z.readDirectly(p, n), nil
		}
		z.refill()
		n += z.deliver(p[n:])
	}
	return n, nil
}

func (z *Reader) deliver(p []byte) int {
	n := copy(p, z.out[z.delivered:z.decoded])
	z.delivered += uint(n)
	return n
}

func (z *Reader) hasMoreOfMember() bool {
	return z.err == nil && (z.state == atBlock || z.state == inStored || z.state == inCoded)
}

// refill advances into out, all of which has been delivered.
func (z *Reader) refill() {
	if z.decoded >= outLimit {
		z.keepHistory()
	}
	z.limit = min(z.decoded+historySize, outLimit)
	z.err = z.advance()
}

func (z *Reader) keepHistory() {
	copy(z.out[:], z.target[z.decoded-historySize:z.decoded])
	z.target, z.delivered, z.decoded = z.out[:], historySize, historySize
}

// readDirectly saves a copy: it decodes into p itself, whose first n bytes are all
// the history that a match can need. It returns how many p then holds.
func (z *Reader) readDirectly(p []byte, n int) int {
	z.target, z.decoded, z.limit = p, uint(n), uint(len(p)-(len(z.out)-outLimit))
	for z.hasMoreOfMember() && z.decoded < z.limit {
		z.delivered = z.decoded
		z.err = z.advance()
	}
	n = int(z.decoded)
	z.keepHistory()
	return n
}

// advance takes one step through the stream. All output has been delivered.
func (z *Reader) advance() error {
	switch z.state {
	case atHeader:
		return z.readHeader()
	case atBlock:
		return z.readBlockHeader()
	case atTrailer:
		return z.readTrailer()
	case afterMember:
		return z.skipPadding()
	default:
		return z.readBlockData()
	}
}

func (z *Reader) readBlockData() (err error) {
	isStored := z.state == inStored
	if isStored {
		err = z.copyStored()
	} else {
		err = z.decodeCoded()
	}
	fresh := z.target[z.delivered:z.decoded]
	z.crc.Add(fresh)
	z.size += uint32(len(fresh))
	z.log.present.End += int64(len(fresh))
	if !isStored && z.state != inCoded {
		z.log.end(z.bitOffset(), &z.crc)
	}
	return err
}
