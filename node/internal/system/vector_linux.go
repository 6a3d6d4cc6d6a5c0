package system

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A vector is the argument of recvmmsg or sendmmsg, and the means to make the call.
//
// x/net has both calls, at two costs that together are a third of a busy
// node's time. It allocates each sender's address. And it tells the scheduler
// that the call may block, so a batch, which takes some hundred microseconds,
// has the runtime wake another thread to take over. These calls never block.
type vector struct {
	headers [batchSize]unix.Mmsghdr
	data    [batchSize]unix.Iovec
	addrs   [batchSize]unix.RawSockaddrInet6 // which has room for either family

	conn  syscall.RawConn
	await func(func(fd uintptr) bool) error
	// try makes the call and reports whether it was in time; tryOnce is try
	// for conn.Control. Both are made once, and work on the fields below.
	try     func(fd uintptr) bool
	tryOnce func(fd uintptr)
	count   uintptr
	done    uintptr
	errno   syscall.Errno
}

func newVector(conn syscall.RawConn, call uintptr, await func(func(uintptr) bool) error) *vector {
	v := &vector{conn: conn, await: await}
	for i := range v.headers {
		header := &v.headers[i].Hdr
		header.Name, header.Iov = (*byte)(unsafe.Pointer(&v.addrs[i])), &v.data[i]
		header.SetIovlen(1)
	}
	v.try = func(fd uintptr) bool {
		v.done, _, v.errno = unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&v.headers)), v.count, unix.MSG_DONTWAIT, 0, 0)
		return v.errno != unix.EAGAIN
	}
	v.tryOnce = func(fd uintptr) { v.try(fd) }
	return v
}

// prepare points slot i at its buffers.
func (v *vector) prepare(i int, data, control []byte) {
	header := &v.headers[i].Hdr
	v.data[i].Base, header.Control = unsafe.SliceData(data), unsafe.SliceData(control)
	v.data[i].SetLen(len(data))
	header.SetControllen(len(control))
	header.Namelen = unix.SizeofSockaddrInet6
}

// transfer moves up to n datagrams and returns how many it did. The first try
// takes none of the connection's locks, so that several cores can be in the
// kernel for one socket.
func (v *vector) transfer(n int, wait bool) (int, error) {
	v.count = uintptr(n)
	err := v.conn.Control(v.tryOnce)
	if err == nil && v.errno == unix.EAGAIN {
		if !wait {
			return 0, nil
		}
		err = v.await(v.try)
	}
	if err == nil && v.errno != 0 {
		err = os.NewSyscallError("udp", v.errno)
	}
	if err != nil {
		return 0, err
	}
	return int(v.done), nil
}

func (v *vector) addr(i int) netip.AddrPort {
	raw := &v.addrs[i]
	port := binary.BigEndian.Uint16(portOf(raw))
	if raw.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(asInet4(raw).Addr), port)
	}
	ip := netip.AddrFrom16(raw.Addr).Unmap()
	if raw.Scope_id != 0 {
		ip = ip.WithZone(strconv.Itoa(int(raw.Scope_id)))
	}
	return netip.AddrPortFrom(ip, port)
}

// setAddr addresses slot i. A dual-stack socket takes IPv4 in mapped form.
func (v *vector) setAddr(i int, to netip.AddrPort, inet6 bool) {
	raw, ip := &v.addrs[i], to.Addr()
	if inet6 || !ip.Is4() {
		*raw = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: ip.As16()}
		if zone := ip.Zone(); zone != "" {
			index, _ := strconv.Atoi(zone) // addr wrote it; any other is left to the kernel to refuse
			raw.Scope_id = uint32(index)
		}
	} else {
		*asInet4(raw) = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	}
	binary.BigEndian.PutUint16(portOf(raw), to.Port())
}

func asInet4(raw *unix.RawSockaddrInet6) *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(raw))
}

// portOf is where both families keep the port, in network order.
func portOf(raw *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&raw.Port))[:] }
