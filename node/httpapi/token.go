package httpapi

import (
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/twinkad/twinkad/node"
)

// A token of minToken random hex digits cannot be guessed over a network.
const minToken, maxToken = 16, 1024

// ErrNeedsToken is a [Config] that would let other hosts use the node freely.
var ErrNeedsToken = fmt.Errorf("%w: the HTTP API needs a token to listen anywhere but on loopback", node.ErrConfig)

// A Token is the secret that a server shares with its clients. The zero Token is none.
type Token struct{ secret string }

// ParseToken takes 16 to 1,024 visible ASCII characters, less any space around them.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(text)
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return Token{}, fmt.Errorf("%w: a token is one line of ASCII, with no spaces", node.ErrConfig)
	case len(text) < minToken || len(text) > maxToken:
		return Token{}, fmt.Errorf("%w: a token has from %d to %d characters", node.ErrConfig, minToken, maxToken)
	}
	return Token{text}, nil
}

// ReadToken reads a file that holds a token and nothing else.
func ReadToken(path string) (Token, error) {
	file, err := os.Open(path)
	if err != nil {
		return Token{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(withoutByteOrderMark(file), 2*maxToken))
	if err != nil {
		return Token{}, err
	}
	token, err := ParseToken(string(text))
	if err != nil {
		return Token{}, fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}

// String keeps the secret out of logs.
func (Token) String() string { return "(token)" }

func (t Token) sign(r *http.Request) {
	if t.secret != "" {
		r.Header.Set("Authorization", "Bearer "+t.secret)
	}
}

func (t Token) admits(r *http.Request) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") &&
		subtle.ConstantTimeCompare([]byte(strings.TrimSpace(offered)), []byte(t.secret)) == 1
}
