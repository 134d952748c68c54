import { tabbed } from "../parts/tabs.js";
import { AgentSpending } from "../server/spending.js";
import { Audit } from "./audit.js";
import { Constitution } from "./constitution.js";
import { KillSwitches } from "./kill-switches.js";

export const Rules = tabbed({
  constitution: Constitution,
  audit: Audit,
  "kill-switches": KillSwitches,
  spending: AgentSpending,
});
