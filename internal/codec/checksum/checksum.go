// Package checksum works out gzip's CRC-32, up to twice as fast as package crc32. With
// AVX-512 it folds four vectors side by side, where that package waits for one. With AVX2 it
// divides by a multiple of the polynomial that has only five terms, which takes no
// multiplication (Sam Russell's "Chorba" method).
package checksum

import (
	"crypto/subtle"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/kinetrace/kinetrace/internal/codec/vector"
)

// The multiple is x^300 + x^155 + x^117 + x^89 + 1, squared until its x is a cache line.
// So adding a byte to those that follow it at each lag and at ringSize, and clearing it, keeps the CRC.
const (
	lineSize = 64
	ringSize = 300 * lineSize
)

var lags = [3]int{(300 - 155) * lineSize, (300 - 117) * lineSize, (300 - 89) * lineSize}

// A Digest is the CRC of all that has been added to it, at first nothing.
type Digest struct {
	start uint32          // of all that came before the ring was needed
	ring  *[ringSize]byte // the last bytes of the quotient since
	at    int             // the oldest of them
}

// Add takes the next part of the text.
func (d *Digest) Add(text []byte) {
	if d.ring == nil {
		if vector.AVX512 || !vector.AVX2 || len(text) < ringSize {
			d.start = update(d.start, text)
			return
		}
		d.ring = new([ringSize]byte)
		binary.LittleEndian.PutUint32(d.ring[:], ^d.start)
	}
	for len(text) > 0 {
		sum, a, b, c := d.ring[d.at:], d.behind(lags[0]), d.behind(lags[1]), d.behind(lags[2])
		n := min(len(text), len(sum), len(a), len(b), len(c))
		for i := addVectors(sum[:n], &text[0], &a[0], &b[0], &c[0]); i < n; i++ {
			sum[i] ^= text[i] ^ a[i] ^ b[i] ^ c[i]
		}
		text, d.at = text[n:], (d.at+n)%ringSize
	}
}

const foldSize = 4 * lineSize

// update is crc32.Update.
func update(crc uint32, text []byte) uint32 {
	if whole := len(text) - len(text)%foldSize; vector.AVX512 && whole > 4*foldSize {
		remainder := [foldSize]byte(text)
		binary.LittleEndian.PutUint32(remainder[:], binary.LittleEndian.Uint32(text)^^crc)
		fold(&remainder, text[foldSize:whole])
		crc, text = crc32.Update(math.MaxUint32, crc32.IEEETable, remainder[:]), text[whole:]
	}
	return crc32.Update(crc, crc32.IEEETable, text)
}

func (d *Digest) behind(lag int) []byte { return d.ring[(d.at+ringSize-lag)%ringSize:] }

// Sum returns the CRC so far.
func (d *Digest) Sum() uint32 {
	if d.ring == nil {
		return d.start
	}
	// The last bytes are the remainder, once what they have added to each other is taken back.
	var last [ringSize]byte
	copy(last[copy(last[:], d.ring[d.at:]):], d.ring[:])
	remainder := last
	for _, lag := range lags {
		subtle.XORBytes(remainder[lag:], remainder[lag:], last[:])
	}
	return crc32.Update(math.MaxUint32, crc32.IEEETable, remainder[:])
}
