"""Runs one libtorrent session for a test.

The argument is a JSON object of settings, laid over those below. Each line of
standard input is a JSON list: a method of Driver, then its arguments. What
happens is printed, an event a line. It exits when standard input closes.
"""
import json
import queue
import sys
import threading
import time

import libtorrent as lt

CATEGORY = lt.alert.category_t
SETTINGS = {
    # Nothing may leave this machine.
    "dht_bootstrap_nodes": "",
    "enable_lsd": False,
    "enable_upnp": False,
    "enable_natpmp": False,
    # A test reserves a peer's TCP port, not its UDP one.
    "enable_outgoing_utp": False,
    # Every node and peer of a test has the same address.
    "allow_multiple_connections_per_ip": True,
    "dht_restrict_routing_ips": False,
    "dht_restrict_search_ips": False,
    "dht_block_ratelimit": 1_000_000,
    "dht_upload_rate_limit": 100_000_000,
    "alert_mask": int(CATEGORY.status_notification)
    | int(CATEGORY.error_notification)
    | int(CATEGORY.dht_notification)
    | int(CATEGORY.dht_operation_notification),
}
# libtorrent does not say when it has joined, and would not search again for minutes.
SEARCH_INTERVAL = 0.5


def address(host, port):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Driver:
    def __init__(self, settings):
        self.session = lt.session(SETTINGS | settings, 0)  # 0: no peer exchange
        self.session.add_extension("ut_metadata")

    def add_node(self, host, port):
        self.session.add_dht_node((host, port))

    def add_magnet(self, link, folder):
        self._add(lt.parse_magnet_uri(link), folder)

    def add_file(self, path, folder):
        params = lt.add_torrent_params()
        params.ti = lt.torrent_info(path)
        self._add(params, folder)

    def _add(self, params, folder):
        params.save_path = folder
        params.flags &= ~(lt.torrent_flags.paused | lt.torrent_flags.auto_managed)
        self.session.add_torrent(params)

    # Values, keys and hashes come in hex.
    def put_immutable(self, value):
        self.session.dht_put_immutable_item(lt.bdecode(bytes.fromhex(value)))

    def put_mutable(self, secret, key, text, salt):
        self.session.dht_put_mutable_item(*map(bytes.fromhex, (secret, key, text, salt)))

    def get_immutable(self, target):
        self.session.dht_get_immutable_item(lt.sha1_hash(bytes.fromhex(target)))

    def get_mutable(self, key, salt):
        self.session.dht_get_mutable_item(bytes.fromhex(key), bytes.fromhex(salt))

    def sample(self, host, port):
        self.session.dht_sample_infohashes((host, port), lt.sha1_hash(bytes(20)))

    def search(self):
        for torrent in self.session.get_torrents():
            torrent.force_dht_announce()
            self.session.dht_get_peers(torrent.info_hash())

    def events(self):
        for alert in self.session.pop_alerts():
            if isinstance(alert, lt.listen_succeeded_alert):
                protocol = "tcp" if alert.socket_type == lt.socket_type_t.tcp else "udp"
                yield f"listening {protocol} {address(alert.address, alert.port)}"
            elif isinstance(alert, lt.dht_get_peers_reply_alert):
                for peer in alert.peers():
                    yield f"peer {alert.info_hash} {address(*peer)}"
            elif isinstance(alert, lt.dht_mutable_item_alert) and alert.seq > 0:
                # It has verified the signature, which stands for the value.
                yield f"signed {alert.seq} {alert.signature.hex()}"
            elif isinstance(alert, lt.dht_sample_infohashes_alert):
                yield f"sampled {alert.num_infohashes} {' '.join(sorted(map(str, alert.samples)))}"
            elif isinstance(alert, lt.torrent_finished_alert):
                alert.handle.flush_cache()
            elif isinstance(alert, lt.cache_flushed_alert) and alert.handle.status().is_seeding:
                yield f"complete {alert.handle.info_hash()}"
            else:
                yield f"# {alert.message()}"


def read_commands(commands):
    for line in sys.stdin:
        commands.put(json.loads(line))


def main():
    driver = Driver(json.loads(sys.argv[1]))
    commands = queue.SimpleQueue()
    reader = threading.Thread(target=read_commands, args=[commands], daemon=True)
    reader.start()
    next_search = 0
    while reader.is_alive():
        while not commands.empty():
            method, *args = commands.get()
            getattr(driver, method)(*args)
        if time.monotonic() >= next_search:
            driver.search()
            next_search = time.monotonic() + SEARCH_INTERVAL
        for event in driver.events():
            print(event, flush=True)
        time.sleep(0.02)


main()
