import { tabbed } from "../parts/tabs.js";
import { Audit } from "./audit.js";
import { Constitution } from "./constitution.js";
import { KillSwitches } from "./kill-switches.js";
import { Usage } from "./usage.js";

export const Rules = tabbed({
  constitution: Constitution,
  audit: Audit,
  "kill-switches": KillSwitches,
  usage: Usage,
});
