// Package node is a BitTorrent Mainline DHT node that keeps every key under
// two hashes, far apart in the key space, so that a key outlives the loss or
// capture of a whole neighbourhood.
//
// [Start] a node, then [Node.Lookup] the peers of an infohash or [Node.Keep]
// one announced. The zero [Config] joins the public swarm. Every method may be
// called from any goroutine, at any time after Start; the node queues and
// paces the work.
//
// Behind [Node] is a state machine, the core: datagrams and the time go in,
// datagrams and the next deadline come out. Package simnet runs the same core
// in virtual time.
package node
