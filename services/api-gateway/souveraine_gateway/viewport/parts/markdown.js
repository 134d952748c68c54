import "../vendor/dompurify/purify.min.js";
import { Marked } from "../vendor/marked/marked.esm.js";
import { html, render, useLayoutEffect, useRef } from "../lib/ui.js";
import { Copy } from "./copy.js";

const LONGEST_FORMATTED = 100_000;
const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["href", "start", "align"],
  ALLOWED_URI_REGEXP: /^(?:https?:|mailto:)/i,
  ADD_URI_SAFE_ATTR: ["start", "align"],
  RETURN_DOM_FRAGMENT: true,
};

const marked = new Marked({
  breaks: true,
  // HTML is never recognised, so it stays text.
  tokenizer: { html() {}, tag() {} },
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  // An image becomes a link: loading it would tell its host what is being read.
  walkTokens(token) {
    if (token.type !== "image") return;
    token.type = "link";
    token.tokens = [{ type: "text", text: `Image: ${token.text || token.href}` }];
  },
});

function addCopyButton(code) {
  const block = Object.assign(document.createElement("div"), { className: "code-block" });
  render(html`<${Copy} text=${code.textContent.replace(/\n$/, "")} label="Copy code" />`, block);
  code.replaceWith(block);
  block.prepend(code);
}

function formatted(text) {
  if (text.length > LONGEST_FORMATTED) return null;
  try {
    const fragment = globalThis.DOMPurify.sanitize(marked.parse(text), ALLOWED);
    for (const anchor of fragment.querySelectorAll("a[href]")) {
      Object.assign(anchor, { target: "_blank", rel: "noopener noreferrer", title: anchor.href });
    }
    fragment.querySelectorAll("pre").forEach(addCopyButton);
    return fragment;
  } catch {
    return null; // Nested deeper than the parser's stack.
  }
}

export function Markdown({ text }) {
  const holder = useRef();
  useLayoutEffect(() => {
    const fragment = formatted(text);
    holder.current.classList.toggle("verbatim", !fragment);
    holder.current.replaceChildren(fragment ?? text);
  }, [text]);
  return html`<div class="prose" ref=${holder}></div>`;
}
