package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twinkad/twinkad/node"
)

const (
	// maxLineBytes is far above the status of a node with thousands of members.
	maxLineBytes = 16 << 20
	// maxCalls at once keep a server's cores busy on a LAN, and a rate of some
	// thousands on the internet, and leave most of its connections to others.
	maxCalls    = 64
	dialTimeout = 10 * time.Second
)

// A Client has a running node do the work. Its methods are those of
// [node.Node], with the same errors. When it cannot reach the server, the
// error is [node.ErrUnreachable].
//
// Any number of calls may be made at once. It has 64 under way, and as many of
// [Client.Announced], and the rest wait their turn.
type Client struct {
	base  string
	token Token
	// A first round can be hours away, so those who wait for one have
	// connections of their own.
	calls, waits *http.Transport
}

// NewClient takes the server's URL, or its host and port. It connects at the first call.
func NewClient(server string, token Token) (*Client, error) {
	server = strings.TrimSpace(server)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, fmt.Errorf("%w: want a URL such as http://127.0.0.1:6880", node.ErrConfig)
	}
	calls := &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		MaxConnsPerHost: maxCalls, MaxIdleConnsPerHost: maxCalls, DisableCompression: true,
	}
	return &Client{strings.TrimRight(u.String(), "/"), token, calls, calls.Clone()}, nil
}

// Close lets go of the connections. The server's node goes on.
func (c *Client) Close() error {
	c.calls.CloseIdleConnections()
	c.waits.CloseIdleConnections()
	return nil
}

// waiting is c, on the connections that are for long waits.
func (c *Client) waiting() *Client { return &Client{c.base, c.token, c.waits, c.waits} }

// send returns the body of a reply that is not an error. It follows no
// redirect, which would take the token elsewhere.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	c.token.sign(request)
	response, err := c.calls.RoundTrip(request)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	contentType := response.Header.Get("Content-Type")
	ours := contentType == objectType || contentType == linesType || response.StatusCode == http.StatusNoContent
	if ours && response.StatusCode < http.StatusMultipleChoices {
		if contentType == linesType {
			return readAhead(response.Body), nil
		}
		return response.Body, nil
	}
	defer response.Body.Close()
	var f failure
	if err := json.NewDecoder(io.LimitReader(response.Body, maxLineBytes)).Decode(&f); err != nil || f.Code == "" {
		return nil, c.lost(ctx, fmt.Errorf("something else answered, with status %d", response.StatusCode))
	}
	return nil, f.asError()
}

func (c *Client) lost(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Not wrapped: a dial's timeout must not pass for the caller's.
	return fmt.Errorf("%w: %s: %s; check that twinkad serve --http runs there", node.ErrUnreachable, c.base, cause.Error())
}

// lines makes a request, and yields what each line of the reply stands for.
func lines[Line, T any](ctx context.Context, c *Client, method, path string, body []byte, meaning func(Line) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		reply, err := c.send(ctx, method, path, body)
		if err != nil {
			yield(none, err)
			return
		}
		defer reply.Close()
		scanner := bufio.NewScanner(reply)
		scanner.Buffer(make([]byte, 512), maxLineBytes)
		for scanner.Scan() {
			var line Line
			if err := c.decode(ctx, scanner.Bytes(), &line); err != nil {
				yield(none, err)
				return
			}
			if !yield(meaning(line), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(none, c.lost(ctx, err))
		}
	}
}

// decode fills in line, unless text is the failure that ends a stream.
func (c *Client) decode(ctx context.Context, text []byte, line any) error {
	var f failure
	if bytes.HasPrefix(text, []byte(`{"error":`)) {
		line = &f
	}
	if err := json.Unmarshal(text, line); err != nil {
		return c.lost(ctx, err)
	}
	return f.asError()
}

// call makes a request whose reply is one object.
func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	err = errNoReply
	for result, err = range lines(ctx, c, method, path, body, itself[T]) {
		continue // to the end, or leaving would close the connection
	}
	if errors.Is(err, errNoReply) {
		err = c.lost(ctx, err)
	}
	return result, err
}

var errNoReply = errors.New("the reply is empty")

func itself[T any](value T) T { return value }

// command makes a request whose reply has no content.
func (c *Client) command(ctx context.Context, method, path string, body []byte) error {
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	return reply.Close()
}
