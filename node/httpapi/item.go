package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"unicode/utf8"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/node"
)

// An ItemName says in JSON which item, and which version of it.
type ItemName struct {
	Hash node.ID        `json:"hash"`
	Key  node.PublicKey `json:"public_key,omitzero"`
	Salt []byte         `json:"salt_base64,omitempty"`
	Seq  *int64         `json:"seq,omitzero"`
}

// NewItemName names it.
func NewItemName(it node.Item) ItemName {
	name := ItemName{Hash: it.Hash(), Key: it.Key, Salt: []byte(it.Salt)}
	if it.Mutable() {
		name.Seq = &it.Seq
	}
	return name
}

// An item arrives signed, if at all: no request has a place for a signing key.
type item struct {
	ItemName
	// Text is the value if that is a string of UTF-8, and Bencoded is any value.
	Text      *string `json:"value,omitzero"`
	Bencoded  []byte  `json:"bencoded_base64"`
	Signature string  `json:"signature,omitzero"`
}

func newItem(it node.Item) item {
	out := item{ItemName: NewItemName(it), Bencoded: it.Value.Bencoded()}
	if data, ok := it.Value.Bytes(); ok && utf8.Valid(data) {
		out.Text = new(string(data))
	}
	if it.Mutable() {
		out.Signature = hex.EncodeToString(it.Signature[:])
	}
	return out
}

// meaning takes an item as a person writes it, or as newItem does.
func (in item) meaning() (node.Item, error) {
	it := node.Item{Value: node.BencodedValue(in.Bencoded), Key: in.Key, Salt: string(in.Salt)}
	if in.Text != nil {
		it.Value = node.BytesValue([]byte(*in.Text))
	}
	if in.Seq != nil {
		it.Seq = *in.Seq
	}
	signature, err := hex.DecodeString(in.Signature)
	copy(it.Signature[:], signature)
	switch {
	case err != nil || (it.Mutable() || in.Signature != "") && len(signature) != len(it.Signature):
		return it, badRequest("a signature is %d hex digits", hex.EncodedLen(len(it.Signature)))
	case in.Bencoded != nil && !bytes.Equal(in.Bencoded, it.Value.Bencoded()):
		return it, badRequest("value and bencoded_base64 differ")
	case in.Hash != node.ID{} && in.Hash != it.Hash():
		return it, badRequest("the item's hash is %s, not %s", it.Hash(), in.Hash)
	}
	return it, nil
}

// item also takes one just as the API gave it, fetched or listed.
func (r *request) item() (node.Item, error) {
	type given struct {
		Copy
		renewal
	}
	var only *given
	notOne := badRequest(`the body must be one item, such as {"value":"hello"}`)
	err := readObjects(r, func(it given) error {
		if only != nil {
			return notOne
		}
		only = &it
		return nil
	})
	if err != nil || only == nil {
		return node.Item{}, cmp.Or(err, notOne)
	}
	return only.meaning()
}

// itemBody checks the item first, as a node would, since JSON has no room for some mistakes.
func itemBody(it node.Item) ([]byte, error) {
	if err := it.Check(); err != nil {
		return nil, err
	}
	var body bytes.Buffer
	err := encode(&body, newItem(it))
	return body.Bytes(), err
}

// A Copy is a [node.Copy] in JSON.
type Copy struct {
	item
	// InfoHash is the torrent that the value names, if it does (BEP 46).
	InfoHash node.ID        `json:"infohash,omitzero"`
	Node     netip.AddrPort `json:"node"`
	NodeID   node.ID        `json:"node_id"`
}

// NewCopy describes an item that was found.
func NewCopy(found node.Copy) Copy {
	infohash, _ := found.Value.Torrent()
	return Copy{newItem(found.Item), infohash, found.From.Addr, found.From.ID}
}

func (s *Server) getItem(w http.ResponseWriter, r *request) (err error) {
	ref := node.ItemRef{Salt: r.query.Get("salt")}
	if name := r.PathValue("hash"); len(name) == hex.EncodedLen(len(ref.Key)) {
		err = ref.Key.UnmarshalText([]byte(name))
	} else {
		ref.Hash, err = r.hash("hash")
	}
	if err != nil {
		return err
	}
	found, err := s.node.Get(r.Context(), ref)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, NewCopy(found))
}

// Get is [node.Node.Get]. It does not take the server's word for the item.
func (c *Client) Get(ctx context.Context, ref node.ItemRef) (node.Copy, error) {
	name := ref.Hash.String()
	if ref.Key != (node.PublicKey{}) {
		name = ref.Key.String()
	}
	found, err := call[Copy](ctx, c, "GET", "/v1/items/"+name+"?salt="+url.QueryEscape(ref.Salt), nil)
	if err != nil {
		return node.Copy{}, err
	}
	it, err := found.meaning()
	if err != nil || it.Check() != nil || it.Hash() != ref.Target() {
		return node.Copy{}, c.lost(ctx, errors.New("the item that it gave does not verify"))
	}
	return node.Copy{Item: it, From: kbucket.Contact{ID: found.NodeID, Addr: found.Node}}, nil
}

type itemReceipt struct {
	Hash node.ID `json:"hash"`
	receipt
}

func (s *Server) postItem(w http.ResponseWriter, r *request) error {
	cas, err := r.natural("cas")
	if err != nil {
		return err
	}
	it, err := r.item()
	if err != nil {
		return err
	}
	stored, err := s.node.Put(r.Context(), it, cas)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, itemReceipt{it.Hash(), newReceipt(stored)})
}

// Put is [node.Node.Put]. [node.Draft.Complete] makes its arguments without
// showing the server the key.
func (c *Client) Put(ctx context.Context, it node.Item, cas *int64) (node.Receipt, error) {
	body, err := itemBody(it)
	if err != nil {
		return node.Receipt{}, err
	}
	path := "/v1/items"
	if cas != nil {
		path += fmt.Sprint("?cas=", *cas)
	}
	r, err := call[itemReceipt](ctx, c, "POST", path, body)
	return r.meaning(), err
}

func (s *Server) putItem(w http.ResponseWriter, r *request) error {
	it, err := r.item()
	if err != nil {
		return err
	}
	if err := s.node.KeepItem(it); err != nil {
		return err
	}
	return reply(w, http.StatusOK, newItem(it))
}

// KeepItem is [node.Node.KeepItem].
func (c *Client) KeepItem(ctx context.Context, it node.Item) error {
	body, err := itemBody(it)
	if err == nil {
		_, err = call[item](ctx, c, "PUT", "/v1/items", body)
	}
	return err
}

type keptItem struct {
	item
	renewal
}

func (s *Server) getItems(w http.ResponseWriter, r *request) error {
	return list(s, w, r, s.node.Items, func(k node.KeptItem) keptItem { return keptItem{newItem(k.Item), newRenewal(k.Last, k.Next)} })
}

func (s *Server) deleteItem(w http.ResponseWriter, r *request) error {
	hash, err := r.hash("hash")
	if err != nil {
		return err
	}
	return noContent(w, s.node.WithdrawItem(r.Context(), hash))
}

// WithdrawItem is [node.Node.WithdrawItem].
func (c *Client) WithdrawItem(ctx context.Context, hash node.ID) error {
	return c.command(ctx, "DELETE", "/v1/items/"+hash.String(), nil)
}
