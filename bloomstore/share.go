package bloomstore

import "net/netip"

// The first three quarters of the memory limit are free for all, so that one
// honest host can store millions of keys. What is admitted beyond that is
// charged to its source until it goes.
const (
	// shareCount is how many shares make up the limit: it takes 64 sources to
	// fill the last quarter.
	shareCount = 256
	// accountCount spreads an honest crowd at a quarter of a share to each
	// account, and a greedy source shuts out one in a thousand others.
	accountCount = 1024
	// memberCharge is about what a record takes, alone or in a swarm.
	memberCharge = 48
)

// shares counts the bytes charged to each source. Sources are hashed to a
// fixed number of accounts, so that a flood of them takes no memory.
type shares struct {
	key      hashKey
	accounts *[accountCount]int64 // nil until the store is first crowded
}

// account returns the balance of source: an IPv4 address, or an IPv6 /64.
func (s *shares) account(source netip.Addr) *int64 {
	if s.accounts == nil {
		s.accounts = new([accountCount]int64)
	}
	b := source.As16()
	if !source.Unmap().Is4() {
		clear(b[8:])
	}
	return &s.accounts[s.key.sum(b[:])%accountCount]
}

func (s *Store) crowded() bool { return s.bytes() > s.limit/4*3 }

// admit decides whether source may make the store grow by size bytes. If what
// it adds is to be charged, admit returns its account.
func (s *Store) admit(source netip.Addr, size int64) (account *int64, err error) {
	if s.bytes()+size > s.limit {
		return nil, ErrFull
	}
	if !s.crowded() {
		return nil, nil
	}
	if account = s.shares.account(source); *account > s.limit/shareCount {
		return nil, ErrShare
	}
	return account, nil
}

// admitMember counts m as stored, if the store may grow by size bytes for it.
func (s *Store) admitMember(m *member, size int64) error {
	account, err := s.admit(m.ip(), size)
	if err != nil {
		return err
	}
	if account != nil {
		*account += memberCharge
		m.flags |= chargedFlag
	}
	s.records++
	return nil
}

// releaseMember undoes admitMember.
func (s *Store) releaseMember(m *member) {
	if m.flags&chargedFlag != 0 {
		*s.shares.account(m.ip()) -= memberCharge
	}
	s.records--
}
