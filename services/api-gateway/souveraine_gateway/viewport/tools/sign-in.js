import { createParser } from "../vendor/eventsource-parser/index.js";
import { remove, request } from "../lib/api.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Action } from "../parts/controls.js";
import { Problem } from "../parts/states.js";

/** A server that wants a sign-in names the route for it in its error. Null if it asks for no more scopes. */
export function wantedScope({ id, error }) {
  const found = error?.match(`/connect/${id}(?:\\?scope=(\\S+))?`);
  return found ? (found[1] ? decodeURIComponent(found[1]) : null) : undefined;
}

async function* steps(route, scope, signal) {
  const response = await request("GET", route, { query: { scope }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const events = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
  for (let read; !(read = await reader.read().catch(() => ({ done: true }))).done;) {
    parser.feed(read.value);
    yield* events.splice(0);
  }
}

export function SignIn({ server, onChange }) {
  const route = `mcp-servers/connect/${server.id}`;
  const scope = wantedScope(server);
  const [{ url, error }, setState] = useState({});
  const attempt = useRef();
  useEffect(() => () => attempt.current?.abort(), []);

  async function begin() {
    attempt.current?.abort();
    const { signal } = (attempt.current = new AbortController());
    setState({});
    for await (const step of steps(route, scope, signal)) {
      if (step.event === "authorization_url" && /^https?:/i.test(step.url)) setState({ url: step.url });
      if (step.event === "error") return setState({ error: step.message });
    }
    await onChange();
    setState({});
  }

  if (scope === undefined) {
    return (
      server.signed_in &&
      html`<div class="buttons unfolded">
        <small>You are signed in.</small>
        <${Action} class="quiet" act=${() => remove(route).then(onChange)}>Sign out of ${server.server_name}<//>
      </div>`
    );
  }
  return html`
    <div class="card buttons unfolded">
      ${
        url
          ? html`
              <a class="button primary" href=${url} target="_blank" rel="noopener noreferrer">Continue at ${new URL(url).host}</a>
              <small role="status">Agree there. This page shows when it is done.</small>
            `
          : html`
              <${Action} class="primary" act=${begin}>Sign in<//>
              <small>${scope ? "It asks for more rights." : "Or give it a token, under Edit."} All your agents will use this account.</small>
            `
      }
      <${Problem} error=${error} />
    </div>
  `;
}
