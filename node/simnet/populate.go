package simnet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// growthTime is how long Populate takes to grow a network by a factor of
	// e. Nodes that all start at once find nobody who knows their neighbours.
	growthTime = 30 * time.Second
	// settleTime lets the newest nodes be verified and enter others' tables.
	settleTime = 3 * time.Minute
	// joinLimit is long enough for many attempts to join.
	joinLimit = 10 * time.Minute
)

// Populate starts count nodes, and runs the network for the few minutes in
// which they join and come to know each other. Unless cfg says otherwise they
// bootstrap from [Router], so a second call adds to the same network.
func (n *Network) Populate(count int, cfg node.Config, options ...Option) ([]*Host, error) {
	if len(cfg.Bootstrap) == 0 {
		cfg.Bootstrap = []string{Router}
	}
	where := newSite(options)
	where.member = true
	var hosts []*Host
	for range count {
		h, err := n.start(cfg, where)
		if err != nil {
			return hosts, err
		}
		hosts = append(hosts, h)
		n.Sleep(growthTime / time.Duration(max(len(n.hosts), 10)))
	}
	n.Sleep(settleTime)
	if len(n.hosts) == 1 {
		return hosts, nil // there is nobody to join
	}
	ctx, cancel := n.WithTimeout(context.Background(), joinLimit)
	defer cancel()
	for _, h := range hosts {
		if err := h.Ready(ctx); err != nil {
			return hosts, fmt.Errorf("simnet: %v did not join within %v: %w", h.Addr(), joinLimit, err)
		}
	}
	return hosts, nil
}

// Churn kills each of hosts after a random lifetime, exponential with the given
// mean. It at once starts a new one with the same configuration and options,
// puts that in the old one's place in hosts, and treats it likewise. It goes on
// until stop is called, which reports any that failed to start.
func (n *Network) Churn(hosts []*Host, meanLifetime time.Duration) (stop func() error) {
	var failures []error
	deaths := make([]event, len(hosts))
	doom := func(i int) {
		n.queue.set(&deaths[i], n.elapsed+max(time.Duration(n.fate.ExpFloat64()*float64(meanLifetime)), alarmLag))
	}
	for i := range hosts {
		deaths[i].call = func() {
			hosts[i].Kill()
			h, err := n.start(hosts[i].config, hosts[i].site)
			if err != nil {
				failures = append(failures, err)
				return
			}
			hosts[i] = h
			doom(i)
		}
		doom(i)
	}
	return func() error {
		for i := range deaths {
			n.queue.remove(&deaths[i])
		}
		return errors.Join(failures...)
	}
}
