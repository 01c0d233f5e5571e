package deflate

import (
	"math/bits"
	"slices"
)

// A codeword has its bits, in the order of writing, above a byte with their count.
type codeword uint32

func (c codeword) bits() uint64 { return uint64(c >> 8) }
func (c codeword) width() uint  { return uint(uint8(c)) }

// buildCode makes a canonical Huffman code, none of whose words is longer than
// limit. It always has two words or more, as every inflater accepts that.
func buildCode(code []codeword, counts []uint32, limit int) {
	const symbolBits = 9
	var room [litLenSymbols]uint64
	leaves := room[:0]
	for symbol, count := range counts {
		if count > 0 {
			leaves = append(leaves, uint64(count)<<symbolBits|uint64(symbol))
		}
	}
	for symbol := 0; len(leaves) < 2; symbol++ {
		if counts[symbol] == 0 {
			leaves = append(leaves, uint64(symbol))
		}
	}
	slices.Sort(leaves)

	var weights [litLenSymbols]uint64
	for i, leaf := range leaves {
		weights[i] = leaf >> symbolBits
	}
	perLength := countLengths(weights[:len(leaves)], limit)
	clear(code)
	for length := limit; length > 0; length-- {
		for _, leaf := range leaves[:perLength[length]] {
			code[leaf%(1<<symbolBits)] = codeword(length)
		}
		leaves = leaves[perLength[length]:]
	}

	var next [maxCodeLength + 1]uint16
	for length := 1; length < limit; length++ {
		next[length+1] = (next[length] + uint16(perLength[length])) << 1
	}
	for symbol, length := range code {
		if length > 0 {
			code[symbol] |= codeword(bits.Reverse16(next[length])>>(16-length)) << 8
			next[length]++
		}
	}
}

// countLengths returns how many words of each length suit the ascending weights.
func countLengths(weights []uint64, limit int) (perLength [maxCodeLength + 1]int) {
	// Nodes are made in ascending weight too, so the lightest heads one of two queues.
	n := len(weights)
	var weight [2 * litLenSymbols]uint64
	var parent, depth [2 * litLenSymbols]int16
	copy(weight[:], weights)
	leaf, inner := 0, n
	for node := n; node < 2*n-1; node++ {
		for range 2 {
			child := inner
			if leaf < n && (inner == node || weight[leaf] <= weight[inner]) {
				child, leaf = leaf, leaf+1
			} else {
				inner++
			}
			weight[node], parent[child] = weight[node]+weight[child], int16(node)
		}
	}
	excess := -1 << limit // of code space, in words of the longest length
	for node := 2*n - 3; node >= 0; node-- {
		depth[node] = depth[parent[node]] + 1
		if node < n {
			length := min(int(depth[node]), limit)
			perLength[length]++
			excess += 1 << (limit - length)
		}
	}
	// Each turn lengthens one word, and puts one of the longest beside it.
	for ; excess > 0; excess-- {
		length := limit - 1
		for perLength[length] == 0 {
			length--
		}
		perLength[length]--
		perLength[length+1] += 2
		perLength[limit]--
	}
	return perLength
}
