package bloomstore

// chunkLen makes a chunk of entries exactly five of the allocator's pages.
const chunkLen = 1024

// chunked is an array that grows and shrinks a chunk at a time, so that growth
// neither pauses to copy nor leaves garbage. Only the first chunk is ever
// resized, to keep a small store small; push and pop may therefore move
// elements.
type chunked[T any] struct {
	chunks [][]T
	len    int
}

func (c *chunked[T]) at(i int) *T {
	return &c.chunks[uint(i)/chunkLen][uint(i)%chunkLen]
}

// push appends a zero element and returns it.
func (c *chunked[T]) push() *T {
	switch {
	case c.chunks == nil:
		c.chunks = [][]T{make([]T, 1)}
	case c.len == len(c.chunks)*chunkLen:
		c.chunks = append(c.chunks, make([]T, chunkLen))
	case c.len < chunkLen && c.len == len(c.chunks[0]):
		c.resizeFirst(2 * c.len)
	}
	c.len++
	return c.at(c.len - 1)
}

// pop drops the last element. It lets go of memory a little late, so that a
// length that hovers around a boundary does not allocate.
func (c *chunked[T]) pop() {
	c.len--
	*c.at(c.len) = *new(T)
	switch last := len(c.chunks) - 1; {
	case last > 0 && c.len < last*chunkLen-chunkLen/2:
		c.chunks[last] = nil
		c.chunks = c.chunks[:last]
	case last == 0 && c.len < len(c.chunks[0])/4:
		c.resizeFirst(len(c.chunks[0]) / 2)
	}
}

// remove drops element i and moves the last one into its place, which keeps
// the array dense. It returns the element that moved, if any did.
func (c *chunked[T]) remove(i int) (moved *T) {
	*c.at(i) = *c.at(c.len - 1)
	c.pop()
	if i == c.len {
		return nil
	}
	return c.at(i)
}

func (c *chunked[T]) resizeFirst(n int) {
	first := make([]T, n)
	copy(first, c.chunks[0])
	c.chunks[0] = first
}
