package krpc

// checkArguments returns an [ArgumentError] unless b has all that method needs.
func (d *decoder) checkArguments(method Method, b *Body) error {
	if err := d.checkIDs(b); err != nil {
		return err
	}
	switch {
	case (method == FindNode || method == Get || method == SampleInfohashes) && !b.Target.Set:
		return ArgumentError("target is missing")
	case (method == GetPeers || method == AnnouncePeer) && !b.InfoHash.Set:
		return ArgumentError("info_hash is missing")
	case (method == AnnouncePeer || method == Put) && b.Token == nil:
		return ArgumentError("token must be a string")
	case method == AnnouncePeer && b.Port == 0 && !b.ImpliedPort:
		return ArgumentError("port must be from 1 to 65535")
	case method == Get && d.has.seq && !b.Seq.Set:
		return ArgumentError("seq must be a 64-bit integer")
	case method == Put:
		return d.checkPut(b)
	}
	return nil
}

// checkIDs refuses an ID of the wrong size or type wherever it stands.
func (d *decoder) checkIDs(b *Body) error {
	switch {
	case !d.validID:
		return ArgumentError("id must be 20 bytes")
	case d.has.target && !b.Target.Set:
		return ArgumentError("target must be 20 bytes")
	case d.has.infoHash && !b.InfoHash.Set:
		return ArgumentError("info_hash must be 20 bytes")
	}
	return nil
}

// checkPut is strict about optional keys too. To ignore a bad "k", "salt" or
// "cas" would be to store something other than what was asked.
func (d *decoder) checkPut(b *Body) error {
	switch {
	case b.Value == nil:
		return ArgumentError("v is missing")
	case !d.has.key && !d.has.signature:
		return nil // Immutable, although anacrolix/dht sends a "seq".
	case b.Key == nil:
		return ArgumentError("k must be 32 bytes")
	case b.Signature == nil:
		return ArgumentError("sig must be 64 bytes")
	case !b.Seq.Set || b.Seq.Value < 0:
		return ArgumentError("seq must be from 0 to 2^63-1")
	case d.has.salt && b.Salt == nil:
		return ArgumentError("salt must be a string")
	case d.has.cas && !b.CAS.Set:
		return ArgumentError("cas must be a 64-bit integer")
	}
	return nil
}
