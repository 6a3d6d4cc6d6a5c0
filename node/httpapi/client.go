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
	"net/http"
	"net/url"
	"strings"

	"github.com/twinkad/twinkad/node"
)

// maxLineBytes is far above the status of a node with thousands of members.
const maxLineBytes = 16 << 20

// A Client has a running node do the work. Its methods are those of
// [node.Node], with the same errors. When it cannot reach the server, the
// error is [node.ErrUnreachable].
//
// It speaks HTTP/2, so that thousands of calls at once share one connection,
// or HTTP/1.1 to a proxy that offers nothing else.
type Client struct {
	base      string
	token     Token
	transport *transport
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
	return &Client{strings.TrimRight(u.String(), "/"), token, newTransport(u.Scheme == "https")}, nil
}

// Close lets go of the connection. The server's node goes on.
func (c *Client) Close() error {
	c.transport.close()
	return nil
}

// send returns the body of a reply that is not an error. It follows no
// redirect, which would take the token elsewhere.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	c.token.sign(request)
	response, err := c.transport.roundTrip(request)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	contentType := response.Header.Get("Content-Type")
	ours := contentType == objectType || contentType == linesType || response.StatusCode == http.StatusNoContent
	if ours && response.StatusCode < http.StatusMultipleChoices {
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
		continue // to the end, or leaving would reset the stream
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
