openapi: 3.1.0
info:
  title: twinkad
  version: "1"
  summary: Ask a BitTorrent DHT node over HTTP.
  description: >
    A reply of type application/x-ndjson has one object a line, and its schema
    is that of a line. If it fails after it has begun, its last line is an Error.
    A query parameter that is not listed here is refused.
  license: { name: MIT, identifier: MIT }
servers:
  - url: http://127.0.0.1:6880
security: [{ token: [] }, {}]

paths:
  /v1/peers/{infohash}:
    parameters: [$ref: "#/components/parameters/infohash"]
    get:
      operationId: lookup
      summary: Stream a torrent's peers as they are found. The reply is empty if nobody has it.
      responses:
        "200":
          description: Each peer, once.
          content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Peer" } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: announce
      summary: Announce once, and wait until it is stored.
      parameters:
        - $ref: "#/components/parameters/port"
        - $ref: "#/components/parameters/seed"
        - $ref: "#/components/parameters/host"
      responses:
        "200":
          description: Who stored it.
          content: { application/json: { schema: { $ref: "#/components/schemas/Receipt" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/trace/{infohash}:
    parameters: [$ref: "#/components/parameters/infohash"]
    get:
      operationId: trace
      summary: Stream a lookup with every query and reply.
      responses:
        "200":
          description: Each step.
          content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/announcements:
    get:
      operationId: listAnnouncements
      summary: List what the node keeps announced.
      responses:
        "200":
          description: Each announcement, in order of infohash.
          content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Kept" } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: keepAnnouncements
      summary: Keep many torrents announced, all or none of them.
      requestBody:
        required: true
        content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Announcement" } } }
      responses:
        "204": { description: The node keeps them. }
        default: { $ref: "#/components/responses/Error" }

  /v1/announcements/{infohash}:
    parameters: [$ref: "#/components/parameters/infohash"]
    put:
      operationId: keepAnnouncement
      summary: Keep a torrent announced until it is withdrawn. Does not wait for the first round.
      parameters:
        - $ref: "#/components/parameters/port"
        - $ref: "#/components/parameters/seed"
        - $ref: "#/components/parameters/host"
      responses:
        "200":
          description: The node keeps it.
          content: { application/json: { schema: { $ref: "#/components/schemas/Announcement" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: lastRound
      summary: Wait until a kept announcement has had a round.
      responses:
        "200":
          description: Its latest round, which may have failed.
          content: { application/json: { schema: { $ref: "#/components/schemas/Round" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: withdraw
      summary: Stop announcing a torrent.
      responses:
        "204": { description: It is withdrawn. }
        default: { $ref: "#/components/responses/Error" }

  /v1/items:
    post:
      operationId: putItem
      summary: Store an item once, and wait until it is stored.
      parameters:
        - name: cas
          in: query
          description: Fail unless this is the seq that it replaces.
          schema: { type: integer, minimum: 0 }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Item" } } }
      responses:
        "200":
          description: Its hash, and who stored it.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Receipt"
                  - { type: object, required: [hash], properties: { hash: { $ref: "#/components/schemas/Hash" } } }
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: keepItem
      summary: Republish an item until it is withdrawn. Does not wait for the first round.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Item" } } }
      responses:
        "200":
          description: The node keeps it.
          content: { application/json: { schema: { $ref: "#/components/schemas/Item" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listItems
      summary: List what the node republishes.
      responses:
        "200":
          description: Each item, in order of hash.
          content:
            application/x-ndjson:
              schema: { allOf: [$ref: "#/components/schemas/Item", $ref: "#/components/schemas/Renewal"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/items/{hash}:
    parameters:
      - name: hash
        in: path
        required: true
        description: The item's hash. GET also takes the 64 hex digits of a public key.
        schema: { type: string }
    get:
      operationId: getItem
      summary: Fetch and verify an item.
      parameters:
        - { name: salt, in: query, description: "The salt's bytes, percent-encoded.", schema: { type: string } }
      responses:
        "200":
          description: The item with the highest seq, and the node that gave it.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Item"
                  - $ref: "#/components/schemas/Contact"
                  - type: object
                    description: infohash is the torrent that the value names, if it does (BEP 46).
                    properties: { infohash: { $ref: "#/components/schemas/Hash" } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: withdrawItem
      summary: Stop republishing an item.
      responses:
        "204": { description: It is withdrawn. }
        default: { $ref: "#/components/responses/Error" }

  /v1/scrape/{infohash}:
    parameters: [$ref: "#/components/parameters/infohash"]
    get:
      operationId: scrape
      summary: Estimate a torrent's swarm.
      responses:
        "200":
          description: The estimate, all zeros if nobody has it.
          content: { application/json: { schema: { $ref: "#/components/schemas/Swarm" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sample:
    get:
      operationId: sample
      summary: Sweep the network, and stream the infohashes that nodes report.
      parameters:
        - { name: count, in: query, description: Stop after so many., schema: { type: integer, minimum: 1 } }
      responses:
        "200":
          description: Each infohash, once.
          content:
            application/x-ndjson:
              schema: { allOf: [$ref: "#/components/schemas/Torrent", $ref: "#/components/schemas/Contact"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/resolve:
    get:
      operationId: resolve
      summary: List a host's addresses that are inside the node's network.
      parameters:
        - { name: host, in: query, required: true, description: "HOST:PORT, or HOST for port 6881.", schema: { type: string } }
      responses:
        "200":
          description: At least one address.
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties: { nodes: { type: array, items: { $ref: "#/components/schemas/Address" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/ping:
    get:
      operationId: ping
      summary: Ask one node whether it is there.
      parameters:
        - { name: node, in: query, required: true, schema: { $ref: "#/components/schemas/Address" } }
      responses:
        "200":
          description: Its answer.
          content: { application/json: { schema: { $ref: "#/components/schemas/Pong" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/status:
    get:
      operationId: status
      summary: Report the node's state.
      responses:
        "200":
          description: Its state, joined or not.
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/status/announcements:
    get:
      operationId: announcementHealth
      summary: Count the announcements by health. With very many, the reply may be a minute or two old.
      responses:
        "200":
          description: The counts, and the hundred worst off.
          content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } }
        default: { $ref: "#/components/responses/Error" }

  /metrics:
    get:
      operationId: metrics
      summary: Report metrics to Prometheus.
      responses:
        "200": { description: The metrics., content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Error" }

  /healthz:
    get:
      operationId: alive
      summary: Tell whether the server is running.
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }

  /readyz:
    get:
      operationId: ready
      summary: Tell whether the node has joined its network. The status is 503 if it has not.
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        default: { $ref: "#/components/responses/Error" }

  /:
    get:
      operationId: page
      summary: Get the status page.
      security: []
      responses:
        "200": { description: The page., content: { text/html: {} } }
        default: { $ref: "#/components/responses/Error" }

  /page/{file}:
    parameters: [{ name: file, in: path, required: true, schema: { type: string } }]
    get:
      operationId: pageFile
      summary: Get a part of the status page.
      security: []
      responses:
        "200": { description: The file., content: { text/css: {}, text/javascript: {}, image/svg+xml: {} } }
        default: { $ref: "#/components/responses/Error" }

  /openapi.yaml:
    get:
      operationId: openapi
      summary: Get this file.
      security: []
      responses:
        "200": { description: This file., content: { application/yaml: {} } }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: Needed if the server was given a token file. }

  parameters:
    infohash:
      name: infohash
      in: path
      required: true
      description: 40 hex digits or 32 of base32, in either case; or the 64 hex digits of a v2 infohash.
      schema: { type: string }
    port:
      name: port
      in: query
      required: true
      description: The BitTorrent client's port.
      schema: { type: integer, minimum: 1, maximum: 65535 }
    seed: { name: seed, in: query, description: The client has the whole torrent., schema: { type: boolean } }
    host:
      name: host
      in: query
      description: On a keyed network, the client's IP address. The default is the node's own host.
      schema: { type: string }

  responses:
    OK:
      description: It is.
      content: { application/json: { schema: { type: object, required: [ok], properties: { ok: { type: boolean } } } } }
    Error:
      description: What went wrong.
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }

  schemas:
    Hash: { type: string, pattern: "^[0-9a-f]{40}$" }
    Address: { type: string, examples: ["192.0.2.1:6881", "[2001:db8::1]:6881"] }
    Time: { type: string, format: date-time }
    Placement: { type: string, enum: [key, twin] }
    Code:
      type: string
      enum: [bad_request, bad_argument, unauthorized, denied, no_route, not_found, not_kept, wrong_method, conflict,
        too_large, outside_network, limit, canceled, internal, not_stored, unreachable, closed, not_saved]

    Error:
      type: object
      required: [error, code]
      properties:
        error: { type: string, description: For people. }
        code: { $ref: "#/components/schemas/Code" }

    Torrent:
      type: object
      required: [infohash]
      properties:
        infohash: { $ref: "#/components/schemas/Hash" }

    Contact:
      type: object
      required: [node, node_id]
      properties:
        node: { $ref: "#/components/schemas/Address" }
        node_id: { $ref: "#/components/schemas/Hash" }

    Holder:
      allOf:
        - $ref: "#/components/schemas/Contact"
        - { type: object, required: [placement], properties: { placement: { $ref: "#/components/schemas/Placement" } } }

    Peer:
      allOf:
        - $ref: "#/components/schemas/Torrent"
        - $ref: "#/components/schemas/Holder"
        - { type: object, required: [peer], properties: { peer: { $ref: "#/components/schemas/Address" } } }

    Event:
      type: object
      required: [infohash, event, at_ms, placement, node, shared_bits]
      properties:
        infohash: { $ref: "#/components/schemas/Hash" }
        event: { type: string, enum: [asked, answered, refused, gave-up, found] }
        at_ms: { type: number, description: Since the lookup began. }
        placement: { $ref: "#/components/schemas/Placement" }
        twin: { $ref: "#/components/schemas/Hash", description: "The twin, in its own walk." }
        node: { $ref: "#/components/schemas/Address" }
        node_id: { $ref: "#/components/schemas/Hash", description: A bootstrap node has none until it answers. }
        shared_bits: { type: integer, description: Leading bits that node_id shares with the placement. }
        aside: { type: boolean, description: "A second query, for neighbours that the first reply had no room for." }
        rtt_ms: { type: number }
        nodes: { type: integer, description: How many an answer listed. }
        peers: { type: integer, description: How many an answer listed. }
        peer: { $ref: "#/components/schemas/Address" }

    Receipt:
      type: object
      required: [copies, holders]
      properties:
        copies: { type: integer }
        holders: { type: array, items: { $ref: "#/components/schemas/Holder" } }

    Announcement:
      type: object
      required: [infohash, port]
      properties:
        infohash: { $ref: "#/components/schemas/Hash" }
        port: { type: integer, minimum: 1, maximum: 65535 }
        seed: { type: boolean }
        host: { type: string }

    Round:
      type: object
      required: [at, copies]
      properties:
        at: { $ref: "#/components/schemas/Time" }
        copies: { type: integer }
        error: { type: string }
        code: { $ref: "#/components/schemas/Code" }

    Renewal:
      type: object
      required: [health]
      properties:
        health: { type: string, enum: [stored, waiting, failing] }
        last_round: { $ref: "#/components/schemas/Round" }
        next_round: { $ref: "#/components/schemas/Time", description: Absent while a round runs. }

    Kept:
      allOf: [$ref: "#/components/schemas/Announcement", $ref: "#/components/schemas/Renewal"]

    Health:
      type: object
      required: [at, stored, waiting, failing, worst]
      properties:
        at: { $ref: "#/components/schemas/Time" }
        stored: { type: integer }
        waiting: { type: integer }
        failing: { type: integer }
        worst: { type: array, items: { $ref: "#/components/schemas/Kept" } }

    Item:
      type: object
      description: A request needs value or bencoded_base64. A mutable item also has public_key, seq and signature.
      properties:
        hash: { $ref: "#/components/schemas/Hash" }
        value: { type: string, description: "The value, if it is a string of UTF-8." }
        bencoded_base64: { type: string, contentEncoding: base64, description: "The value's bencoding, whatever its type." }
        public_key: { type: string, pattern: "^[0-9a-f]{64}$" }
        salt_base64: { type: string, contentEncoding: base64 }
        seq: { type: integer, format: int64, minimum: 0 }
        signature: { type: string, pattern: "^[0-9a-f]{128}$" }

    Swarm:
      type: object
      required: [infohash, seeds, leechers, nodes]
      properties:
        infohash: { $ref: "#/components/schemas/Hash" }
        seeds: { type: integer }
        leechers: { type: integer }
        nodes: { type: integer, description: How many had peers to report. }

    Pong:
      allOf:
        - $ref: "#/components/schemas/Contact"
        - type: object
          required: [rtt_ms]
          properties:
            rtt_ms: { type: number }
            version: { type: string, contentEncoding: base64, description: "Its client's code and version, as sent." }
            seen_as: { $ref: "#/components/schemas/Address" }

    Status:
      type: object
      required: [joined, reachable, network, network_size, uptime_s, announcements, running, queued, endpoints, traffic, store]
      properties:
        joined: { type: boolean }
        reachable: { type: boolean, description: Another node has queried it in the last half hour. }
        problem: { type: string, description: "Why it is not joined, or else why it is not reachable." }
        dormant: { type: string, description: Why some of what its state folder keeps is not published. }
        network: { type: string, enum: [public, private, keyed] }
        network_size: { type: integer, description: "An estimate, or 0 if there is none yet." }
        uptime_s: { type: number }
        announcements: { type: integer }
        running: { type: integer, description: Operations under way. }
        queued: { type: integer, description: Operations that wait their turn. }
        endpoints: { type: array, items: { $ref: "#/components/schemas/Endpoint" } }
        traffic: { $ref: "#/components/schemas/Traffic" }
        store: { $ref: "#/components/schemas/Store" }
        keyed: { $ref: "#/components/schemas/Cluster" }

    Endpoint:
      type: object
      required: [addr, node_id, joined, reachable, contacts, remembered, buckets]
      properties:
        addr: { $ref: "#/components/schemas/Address" }
        node_id: { $ref: "#/components/schemas/Hash" }
        external: { type: string, description: The global IP address that other nodes report. }
        joined: { type: boolean }
        reachable: { type: boolean }
        last_query: { $ref: "#/components/schemas/Time" }
        contacts: { $ref: "#/components/schemas/Contacts" }
        remembered: { type: integer, description: Contacts that walks can start from. }
        buckets:
          type: array
          description: Indexed by the leading bits that their contacts share with node_id.
          items:
            allOf:
              - $ref: "#/components/schemas/Contacts"
              - { type: object, required: [capacity], properties: { capacity: { type: integer } } }

    Contacts:
      type: object
      required: [good, questionable, bad]
      properties:
        good: { type: integer }
        questionable: { type: integer }
        bad: { type: integer }

    Traffic:
      type: object
      description: Counts since the node started.
      properties:
        datagrams_in: { type: integer }
        datagrams_out: { type: integer }
        bytes_in: { type: integer }
        bytes_out: { type: integer }
        answered: { type: object, additionalProperties: { type: integer }, description: "Others' queries, by method." }
        refused: { type: integer, description: Queries answered with an error. }
        limited: { type: integer, description: Queries over their source's limit. }
        ignored: { type: integer, description: "Junk, strangers, and replies to nothing." }
        queries: { type: integer, description: The node's own. }
        replies: { type: integer }
        unanswered: { type: integer }
        send_errors: { type: integer }

    Store:
      type: object
      description: What the node holds for others.
      properties:
        keys: { type: integer }
        records: { type: integer }
        items: { type: integer }
        bytes: { type: integer }
        limit: { type: integer }

    Cluster:
      type: object
      required: [keys, members]
      properties:
        keys: { type: array, items: { type: string }, description: Fingerprints. The first key seals. }
        members:
          type: array
          items:
            type: object
            required: [addr, node_id, state, vnodes]
            properties:
              addr: { $ref: "#/components/schemas/Address" }
              node_id: { $ref: "#/components/schemas/Hash" }
              state: { type: string, enum: [alive, suspect, dead, left] }
              vnodes: { type: integer }
        handed_on: { type: integer, description: Records sent because their holders changed. }
        repaired: { type: integer, description: Records sent because a holder lacked them. }
        foreign: { type: integer, description: Datagrams sealed with none of its keys. }
        stale: { type: integer, description: Datagrams stamped too far from its clock. }
        replayed: { type: integer, description: Datagrams that it had already had. }
