package simnet

import (
	"maps"
	"net/netip"
	"time"
)

// natTimeout is how long a silent mapping lasts. Home routers keep one for 30
// seconds to a few minutes.
const natTimeout = time.Minute

// A nat is an address-restricted NAT: it lets in only what comes from an IP
// address that the host behind it has sent to lately.
type nat struct {
	lastSent map[netip.Addr]time.Duration
	tidied   time.Duration
}

func (t *nat) open(remote netip.Addr, now time.Duration) {
	if now-t.tidied > natTimeout {
		maps.DeleteFunc(t.lastSent, func(_ netip.Addr, at time.Duration) bool { return now-at > natTimeout })
		t.tidied = now
	}
	t.lastSent[remote] = now
}

func (t *nat) admits(remote netip.Addr, now time.Duration) bool {
	at, ok := t.lastSent[remote]
	return ok && now-at <= natTimeout
}
