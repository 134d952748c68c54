import { tabbed } from "../parts/tabs.js";
import { Beliefs } from "./beliefs.js";
import { Inbox } from "./inbox.js";
import { Ledgers } from "./ledgers.js";
import { Passes } from "./passes.js";

export const Mind = tabbed({
  inbox: Inbox,
  beliefs: Beliefs,
  ledgers: Ledgers,
  passes: Passes,
});
