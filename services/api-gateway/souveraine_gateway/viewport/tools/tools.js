import { tabbed } from "../parts/tabs.js";
import { Attached } from "./attached.js";
import { CustomTools } from "./custom.js";
import { Secrets } from "./secrets.js";
import { Servers } from "./servers.js";
import { Skills } from "./skills.js";

export const Tools = tabbed({
  attached: Attached,
  custom: CustomTools,
  "MCP-servers": Servers,
  skills: Skills,
  secrets: Secrets,
});
