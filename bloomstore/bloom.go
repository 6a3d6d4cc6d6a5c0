package bloomstore

// A bloomBlock is a Bloom filter in one cache line. A key sets one bit in each
// of its words.
type bloomBlock [8]uint64

func (b *bloomBlock) add(h hash) {
	bits := h.bloomBits()
	for i := range b {
		b[i] |= 1 << (bits & 63)
		bits >>= 6
	}
}

// mayHave tests all the words without branching: where the first clear bit
// lies cannot be predicted, and a wrong guess costs more than the other tests.
func (b *bloomBlock) mayHave(h hash) bool {
	bits := h.bloomBits()
	return (b[0]>>(bits&63))&(b[1]>>(bits>>6&63))&
		(b[2]>>(bits>>12&63))&(b[3]>>(bits>>18&63))&
		(b[4]>>(bits>>24&63))&(b[5]>>(bits>>30&63))&
		(b[6]>>(bits>>36&63))&(b[7]>>(bits>>42&63))&1 != 0
}

// bloomBits gives six bits for each word of a block. The keys of one block
// agree in the low bits of their hashes, so the high ones are spread over those.
func (h hash) bloomBits() uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint64(h^h>>32) * goldenRatio >> 16
}
