package krpc_test

import (
	"errors"
	"fmt"

	"github.com/twinkad/twinkad/kbucket"
	"github.com/twinkad/twinkad/krpc"
)

// Answer the ping that BEP 5 gives as its example.
func Example() {
	var query krpc.Message
	if err := query.Decode([]byte("d1:ad2:id20:abcdefghij0123456789e1:q4:ping1:t2:aa1:y1:qe")); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(query.Method, "from", query.ID)

	reply := krpc.Message{Kind: krpc.Reply, Transaction: query.Transaction}
	reply.ID = kbucket.ID([]byte("mnopqrstuvwxyz123456"))
	fmt.Printf("%s\n", reply.Append(nil))
	// Output:
	// ping from 6162636465666768696a30313233343536373839
	// d1:rd2:id20:mnopqrstuvwxyz123456e1:t2:aa1:y1:re
}

// A query with a bad argument is refused under its own transaction ID.
func ExampleArgumentError() {
	var query krpc.Message
	err := query.Decode([]byte("d1:ad2:id5:shorte1:q4:ping1:t2:aa1:y1:qe"))
	if cause, ok := errors.AsType[krpc.ArgumentError](err); ok {
		refusal := krpc.Message{
			Kind:        krpc.Failure,
			Transaction: query.Transaction,
			Error:       krpc.Error{Code: krpc.ProtocolError, Text: []byte(cause)},
		}
		fmt.Printf("%s\n", refusal.Append(nil))
	}
	// Output: d1:eli203e19:id must be 20 bytese1:t2:aa1:y1:ee
}

func ExampleCanonical() {
	fmt.Println(krpc.Canonical([]byte("d1:ai1e1:bi2ee")))
	fmt.Println(krpc.Canonical([]byte("d1:bi2e1:ai1ee")))
	// Output:
	// true
	// false
}
