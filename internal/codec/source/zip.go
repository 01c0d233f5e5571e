package source

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/inflate"
)

// readZip lists the members, which are inflated each time that they are read.
func (t *Temp) readZip(ctx context.Context, f File, stream *Stream) (members []member, err error) {
	data, size, isPlain := stream.Plain()
	if !isPlain { // the list is at the end
		copied, err := t.copied(ctx, f, func() (io.ReadCloser, error) { return io.NopCloser(stream), nil })
		if err != nil {
			return nil, err
		}
		c, _ := copied.open()
		data, size = c.random, copied.Size
	}
	archive, err := zip.NewReader(data, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("the zip archive is cut short, damaged or one of several pieces: copy it again (%w)", err)
	}
	archive.RegisterDecompressor(zip.Deflate, newZipInflater)
	for _, file := range archive.File {
		if err := f.allowance.take(file.Name, file.UncompressedSize64); err != nil {
			return nil, err
		}
		if !file.Mode().IsDir() && !strings.HasSuffix(file.Name, `\`) {
			members = append(members, member{file.Name, int64(file.UncompressedSize64), file.Modified, zipOpener(file)})
		}
	}
	return members, nil
}

func zipOpener(file *zip.File) func() (content, error) {
	const encrypted = 1
	switch {
	case !file.Mode().IsRegular():
		return failing(errNoFile)
	case file.Flags&encrypted != 0:
		return failing(errors.New("it is encrypted: unpack the archive with its password, and pass the folder"))
	case file.Method != zip.Store && file.Method != zip.Deflate:
		return failing(fmt.Errorf("it is compressed by zip's method %d, not by deflate: unpack the archive, and pass the folder", file.Method))
	}
	return func() (content, error) {
		r, err := file.Open()
		return content{ReadCloser: zipMember{r}}, zipError(err)
	}
}

type zipMember struct{ io.ReadCloser }

func (m zipMember) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	return n, zipError(err)
}

var errZipDamaged = errors.New("the archive's copy of it is damaged: copy the archive again")

// zipError keeps a reader from taking damage for the end of the member, or for a fault that it can skip.
func zipError(err error) error {
	for _, damage := range []error{zip.ErrChecksum, zip.ErrFormat, io.ErrUnexpectedEOF, inflate.ErrCorrupt, inflate.ErrCut} {
		if errors.Is(err, damage) {
			return errZipDamaged
		}
	}
	return err
}

// A zipInflater is our faster inflater, which reads only gzip. So the data gets
// a header and a blank trailer, and package zip checks its size and checksum.
type zipInflater struct{ *inflate.Reader }

func newZipInflater(r io.Reader) io.ReadCloser {
	const header, trailer = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", "\x00\x00\x00\x00\x00\x00\x00\x00"
	return zipInflater{inflate.NewReader(io.MultiReader(strings.NewReader(header), r, strings.NewReader(trailer)))}
}

func (z zipInflater) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if errors.Is(err, inflate.ErrChecksum) {
		err = io.EOF
	}
	return n, err
}

func (z zipInflater) Close() error {
	z.Reader.Close()
	return nil
}
