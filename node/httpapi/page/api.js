// The node's HTTP API. Paths are relative, so a proxy may mount it anywhere.

export class ApiError extends Error {
  constructor({ error, code }) {
    super(error);
    this.code = code;
  }
}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

async function request(path, signal) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  const response = await fetch(path, { headers, signal });
  if (!response.ok) throw new ApiError(await response.json());
  return response;
}

export async function get(path) {
  return (await request(path, AbortSignal.timeout(10_000))).json();
}

// lines yields the objects of a streamed reply as they arrive.
export async function* lines(path, signal) {
  const reader = (await request(path, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    signal.throwIfAborted();
    if (done) return;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    for (const object of whole.map((line) => JSON.parse(line))) {
      if (object.error) throw new ApiError(object);
      yield object;
    }
  }
}
