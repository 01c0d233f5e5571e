package perfetto

import (
	"bytes"
	"context"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// An unpacker holds what compressed packets reuse.
type unpacker struct {
	content bytes.Buffer
	zstd    *zstd.Decoder
	isBusy  bool
}

func (u *unpacker) close() {
	if u.zstd != nil {
		u.zstd.Close()
	}
}

func (u *unpacker) open(p *packet) (_ io.Reader, err error) {
	if p.kind == packetZlib {
		return zlib.NewReader(bytes.NewReader(p.content))
	}
	if u.zstd == nil {
		if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPacketSize)); err != nil {
			return nil, err
		}
	}
	return u.zstd, u.zstd.Reset(bytes.NewReader(p.content))
}

// readCompressed reads a packet that holds a list of others.
func (r *reader) readCompressed(ctx context.Context, p *packet) {
	u := &r.unpacker
	if u.isBusy {
		r.exceed("compressed packets hold compressed packets")
		return
	}
	u.content.Reset()
	packed, err := u.open(p)
	if err == nil {
		_, err = u.content.ReadFrom(io.LimitReader(packed, maxPacketSize+1))
	}
	if err != nil {
		r.fail(errBroken)
	}
	if u.content.Len() > maxPacketSize {
		r.tooLarge()
	}
	r.expand(u.content.Len())
	r.fail(ctx.Err())
	u.isBusy = true
	for f := r.fieldsOf(u.content.Bytes()); r.err == nil && f.next(); {
		if f.tag == tracePacket {
			r.readPacket(ctx, f.bytes())
		}
	}
	u.isBusy = false
	r.countPackets()
}
