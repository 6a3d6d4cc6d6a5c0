package node

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"os"

	"github.com/twinkad/twinkad/node/internal/seal"
)

// signingPrefix tells a signing key from any other secret, and carries the
// version of the file format.
const signingPrefix = "twinkad-signing-1:"

// SigningKeyFile is the text that [ReadSigningKey] reads: the key's seed, which
// is the secret, under a comment that gives its public half.
func SigningKeyFile(key ed25519.PrivateKey) string {
	return fmt.Sprintf("# public key %s\n%s%s\n", PublicKeyOf(key), signingPrefix, hex.EncodeToString(key.Seed()))
}

// ReadSigningKey reads a file that has one signing key. Its errors never quote the file.
func ReadSigningKey(path string) (ed25519.PrivateKey, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: signing key file: %w", ErrConfig, err)
	}
	defer file.Close()
	seeds, err := seal.ReadSecrets(file, "signing key", signingPrefix)
	if err == nil && len(seeds) != 1 {
		err = fmt.Errorf("it has %d keys, and must have one", len(seeds))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: signing key file %q: %w", ErrConfig, path, err)
	}
	return ed25519.NewKeyFromSeed(seeds[0][:]), nil
}
