package system

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// busyCount datagrams in a busySpan are 80,000 a second, or a third of a core.
	busyCount, busySpan = 800, 10 * time.Millisecond
	// gatherTime about fills a batch at the rate of one core.
	gatherTime = 200 * time.Microsecond
)

// A moderator does for a socket what a network card does with its interrupts:
// under heavy load it lets datagrams gather, since full batches cost a tenth
// less for each. Under any other load it adds no delay.
type moderator struct {
	since time.Time
	count int
	busy  bool
}

// due takes the size of the last batch, and reports whether to let the next gather.
func (m *moderator) due(batch int, now time.Time) bool {
	m.count += batch
	if span := now.Sub(m.since); span >= busySpan {
		*m = moderator{since: now, busy: m.count >= busyCount && span < 2*busySpan}
	}
	return m.busy && batch < batchSize
}

// gather sleeps without the scheduler, whose timers are too coarse for it.
func gather() {
	pause := unix.NsecToTimespec(gatherTime.Nanoseconds())
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0) // a signal only ends it early
}
