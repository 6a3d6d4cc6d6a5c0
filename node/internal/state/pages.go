package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// bbolt trusts its file. A wrong length or page number sends it round a loop
// for ever, exhausts memory, or faults where nothing can recover; and of its
// two meta pages it silently takes the older if the newer is damaged, which
// forgets a write. So these are checked before bbolt sees the file.
//
// The layout is that of bbolt's format 2, in the machine's byte order.
const (
	pageHeader  = 16 // number 8, kind 2, count 2, overflow 4
	elementSize = 16 // of a branch: offset 4, key 4, child 8; of a leaf: flags 4, offset 4, key 4, value 4
	bucketSize  = 16 // root 8, sequence 8; then the page itself if the root is zero
	metaSize    = 64

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	longFreelist                       = 0xffff // the count is the first entry
)

type meta struct{ pageSize, root, freelist, pages, transaction uint64 }

// pages is a walk over a bbolt file.
type pages struct {
	meta
	file    io.ReaderAt
	seen    []bool
	pending []uint64
	buffer  []byte
}

// checkPages reports whether the file is a tree whose parts all lie within it.
func checkPages(file io.ReaderAt, size int64) error {
	m, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	second, err := readMeta(file, m.pageSize)
	if err != nil {
		return err
	}
	if second.transaction > m.transaction {
		m = second
	}
	if m.pages > uint64(size)/m.pageSize {
		return errors.New("it is cut short")
	}
	p := pages{meta: m, file: file, seen: make([]bool, m.pages), pending: []uint64{m.root}}
	err = p.visit(m.freelist, soundFreelist)
	for i := 0; err == nil && i < len(p.pending); i++ {
		err = p.visit(p.pending[i], p.soundNode)
	}
	return err
}

func readMeta(file io.ReaderAt, offset uint64) (meta, error) {
	b := make([]byte, metaSize)
	if _, err := file.ReadAt(b, int64(offset)+pageHeader); err != nil {
		return meta{}, fmt.Errorf("it is cut short: %w", err)
	}
	sum := fnv.New64a()
	sum.Write(b[:56])
	m := meta{pageSize: u32(b[8:]), root: u64(b[16:]), freelist: u64(b[32:]), pages: u64(b[40:]), transaction: u64(b[48:])}
	if sum.Sum64() != u64(b[56:]) || m.pageSize < pageHeader+metaSize {
		return m, errors.New("its header fails its check")
	}
	return m, nil
}

// visit reads a page, which nothing else may have led to, and has sound judge it.
func (p *pages) visit(number uint64, sound func(page []byte) bool) error {
	p.buffer = p.buffer[:0]
	for i, overflow := uint64(0), uint64(0); i <= overflow; i++ {
		if number >= p.pages || overflow >= p.pages-number || p.seen[number+i] {
			return fmt.Errorf("page %d is out of place", number)
		}
		p.seen[number+i] = true
		p.buffer = append(p.buffer, make([]byte, p.pageSize)...)
		if _, err := p.file.ReadAt(p.buffer[i*p.pageSize:], int64((number+i)*p.pageSize)); err != nil {
			return err
		}
		overflow = u32(p.buffer[12:])
	}
	if u64(p.buffer) != number || !sound(p.buffer) {
		return fmt.Errorf("page %d makes no sense", number)
	}
	return nil
}

func soundFreelist(page []byte) bool {
	count, room := u16(page[10:]), uint64(len(page)-pageHeader)/8
	if count == longFreelist {
		count, room = u64(page[pageHeader:]), room-1
	}
	return u16(page[8:]) == freelistPage && count <= room
}

// soundNode judges a branch or a leaf, and notes the pages that it leads to.
func (p *pages) soundNode(page []byte) bool {
	kind, count := u16(page[8:]), u16(page[10:])
	if pageHeader+count*elementSize > uint64(len(page)) {
		return false
	}
	for i := range count {
		e := page[pageHeader+i*elementSize:]
		if kind == branchPage {
			if u32(e)+u32(e[4:]) > uint64(len(e)) {
				return false
			}
			p.pending = append(p.pending, u64(e[8:]))
			continue
		}
		from := u32(e[4:]) + u32(e[8:])
		to := from + u32(e[12:])
		if to > uint64(len(e)) || u32(e)&bucketElement != 0 && !p.soundBucket(e[from:to]) {
			return false
		}
	}
	return kind == leafPage || kind == branchPage && count > 0
}

func (p *pages) soundBucket(value []byte) bool {
	if len(value) < bucketSize {
		return false
	}
	if root := u64(value); root != 0 {
		p.pending = append(p.pending, root)
		return true
	}
	page := value[bucketSize:]
	return len(page) >= pageHeader && u16(page[8:]) == leafPage && p.soundNode(page)
}

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }
