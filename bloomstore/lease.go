package bloomstore

import (
	"fmt"
	"math"
	"time"
)

const (
	// DefaultTTL is how long a record lasts unless it says otherwise: twice the
	// period at which stock clients announce.
	DefaultTTL = 30 * time.Minute
	// MaxTTL is the longest life of a record or an item.
	MaxTTL = 48 * 24 * time.Hour

	ttlBits  = 22 // MaxTTL in seconds
	maxStamp = 1<<(64-ttlBits) - 1
)

// An instant is a Unix time in milliseconds.
type instant int64

const never instant = math.MaxInt64

func instantOf(t time.Time) instant           { return instant(t.UnixMilli()) }
func (i instant) add(d time.Duration) instant { return i + instant(d.Milliseconds()) }

// A lease is a stamp in milliseconds above a time to live in seconds.
type lease uint64

func newLease(stamp time.Time, ttl time.Duration) (lease, error) {
	at := instantOf(stamp)
	switch {
	case at < 0 || at > maxStamp:
		return 0, fmt.Errorf("%w: stamp %v is not between 1970 and 2109", ErrInvalid, stamp)
	case ttl < 0 || ttl > MaxTTL:
		return 0, fmt.Errorf("%w: TTL %v is not between 0 and %v", ErrInvalid, ttl, MaxTTL)
	case ttl == 0:
		ttl = DefaultTTL
	}
	return lease(at)<<ttlBits | lease((ttl+time.Second-1)/time.Second), nil
}

func (l lease) start() instant           { return instant(l >> ttlBits) }
func (l lease) seconds() int64           { return int64(l & (1<<ttlBits - 1)) }
func (l lease) end() instant             { return l.start() + instant(l.seconds()*1000) }
func (l lease) expired(now instant) bool { return l.end() <= now }
func (l lease) stamp() time.Time         { return time.UnixMilli(int64(l.start())) }
func (l lease) ttl() time.Duration       { return time.Duration(l.seconds()) * time.Second }
