package source

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

const tarBlock = 512

// readTar reads a plain archive's members in place, and copies any other's to one spool.
func (t *Temp) readTar(ctx context.Context, f File, stream *Stream) ([]member, error) {
	plain, size, isPlain := stream.Plain()
	if !isPlain {
		return t.spoolTar(ctx, f, stream)
	}
	section := io.NewSectionReader(plain, 0, size)
	return listTar(ctx, f, section, plain, func() int64 {
		at, _ := section.Seek(0, io.SeekCurrent)
		return min(at, size)
	})
}

// spoolTar lists the archive as it is copied, so that one beyond the limits is refused before it fills the disk.
func (t *Temp) spoolTar(ctx context.Context, f File, stream *Stream) ([]member, error) {
	spool, err := t.NewSpool()
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(io.TeeReader(contextReader{ctx, stream}, spool), 256<<10)
	members, err := listTar(ctx, f, buffered, spool, func() int64 { return spool.size - int64(buffered.Buffered()) })
	// Nothing tells which members such damage has changed.
	if refusal := stream.refuseFaults(FaultCorrupt, FaultChecksum); refusal != nil {
		return nil, refusal
	}
	return members, err
}

// listTar reads r, which has the bytes of data, and has given position of them.
// The members before a cut are kept, and so is the start of the one that it hit.
func listTar(ctx context.Context, f File, r io.Reader, data io.ReaderAt, position func() int64) (members []member, err error) {
	archive := tar.NewReader(r)
	var end, present int64 // of the last member's data, and of all that is there
	defer func() { present = position() }()
	for ctx.Err() == nil {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && position() >= end+tarBlock:
			return endTar(members, r)
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return withRest(members, "is cut short"), nil
		case errors.Is(err, tar.ErrHeader):
			return withRest(members, "is damaged"), nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return nil, err
		}
		if err := f.allowance.take(header.Name, uint64(header.Size)); err != nil {
			return nil, err
		}
		start := position()
		m := member{name: header.Name, modified: header.ModTime, open: failing(errNoFile)}
		end = start
		switch {
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case isSparse(header):
			m.open = failing(errors.New("it is stored as a sparse file: unpack the archive, and pass the folder"))
		case header.Typeflag == tar.TypeReg:
			end += header.Size
			m.size, m.open = header.Size, func() (content, error) {
				return fromSection("", data, start, min(header.Size, present-start)).open()
			}
		}
		members = append(members, m)
	}
	return nil, ctx.Err()
}

func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

// endTar reads the padding after the last member, and with it any checksum of the compression.
func endTar(members []member, r io.Reader) ([]member, error) {
	const mostPadding = 16 << 20
	padding, err := io.ReadAll(io.LimitReader(r, mostPadding))
	if strings.Trim(string(padding), "\x00") != "" {
		members = withRest(members, "has data after its end, as when cat joins two")
	}
	return members, err
}

// withRest adds a member that stands for those which could not be listed.
func withRest(members []member, fault string) []member {
	return append(members, member{name: "(rest)", open: failing(fmt.Errorf("the archive %s, so any later members are missing", fault))})
}
