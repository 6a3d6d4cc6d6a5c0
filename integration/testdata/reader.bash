# Runs the manual's shell blocks as a reader would, who waits for a command that
# stays up to be ready and then types the next in another terminal.
set -eo pipefail
trap 'status=$?; ((status == 0)) || tail -v ./*.log; exit $status' EXIT
mount --bind hosts /etc/hosts

# Loopback has no multicast, by which these pages' members would meet.
case $PAGE in
private-networks.md | tracker.md) export TWINKAD_BOOTSTRAP=127.0.0.1 ;;
esac

running=()

# background PATTERN COMMAND... returns when the command has printed PATTERN.
background() {
	local log
	log=$(mktemp ./XXXXXX.log)
	env "${@:2}" >"$log" 2>&1 &
	until grep -q "$1" "$log"; do
		kill -0 $!
		sleep 0.02
	done
}

# Each must have stayed up, and must stop cleanly. The last to start goes first.
stop_all() {
	for pid in "${running[@]}"; do
		kill "$pid"
		wait "$pid"
	done
}

twinkad() {
	echo "\$ twinkad $*" >&2
	local ready
	case "$* ${TWINKAD_VIA:+--via}" in
	*--http*) ready='serving HTTP' ;;
	serve*--tracker*) ready='serving as a tracker' ;;
	serve*) ready=listening ;;
	*--once* | *--via*) ;;
	announce*) ready=' cop' ;;
	esac
	if [[ $ready ]]; then
		background "$ready" twinkad "$@"
		running=($! "${running[@]}")
	else
		command twinkad "$@"
	fi
}

curl() { command curl --silent --show-error --fail "$@"; }

# Nobody seeds its torrent, so it has done its part when the tracker has answered.
aria2c() { background 'Interval:' aria2c --enable-dht=false --console-log-level=debug "$@"; }

# For what would change the machine, or take minutes: the files it names must exist.
pretend() {
	for arg; do
		case $arg in ./* | packaging/*) ls -d "$CLONE/${arg%...}" ;; esac
	done
}

sudo() { pretend "$@"; }

go() {
	if [[ "$1 $2" == "run ./cmd/twinkad" ]]; then twinkad "${@:3}"; else pretend "$@"; fi
}
