import { html } from "../lib/ui.js";

const PATHS = {
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  memory: "M5 20V11c0-4 4-6.5 7-8 3 1.5 7 4 7 8v9zM12 11v9",
  reminders: "M5 17h14l-1.5-2.5V10a5.5 5.5 0 0 0-11 0v4.5zM10 20h4",
  tools: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  mind: "M12 3a9 9 0 1 0 9 9 7 7 0 0 1-9-9zM17 4v4M15 6h4",
  rules: "M12 4v16M8 20h8M5 7h14M5 7l-3 7h6zM19 7l-3 7h6z",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z",
  back: "m14 6-6 6 6 6",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  clip: "m19 11-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3 3 0 0 1 4.3 4.3l-8 8a1.5 1.5 0 0 1-2.1-2.1L14.5 7",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  list: "M4 5h16v14H4zM9.5 5v14",
  down: "M12 5v14M6 13l6 6 6-6",
  unfold: "m8 10 4 4 4-4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  tick: "m5 13 4 4L19 7",
  edit: "M4 20h4L19 9l-4-4L4 16zM13 7l4 4",
  again: "M5 12a7 7 0 1 0 2.3-5.2L5 9M5 4v5h5",
  bell: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  add: "M12 5v14M5 12h14",
  close: "M7 7l10 10M17 7 7 17",
};

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
