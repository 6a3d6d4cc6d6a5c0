// Package integration holds the tests that run twinkad over real sockets and
// against real BitTorrent clients. All of their traffic stays on loopback, or
// within network namespaces of a test's own.
//
// A test that needs a missing client skips and names the Debian package to
// install. With CI=true in the environment it fails instead.
package integration
