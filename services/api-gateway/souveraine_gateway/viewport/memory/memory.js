import { tabbed } from "../parts/tabs.js";
import { Documents } from "./documents.js";
import { Facts } from "./facts.js";
import { Files } from "./files.js";
import { History } from "./history.js";
import { Imports } from "./imports.js";
import { Search } from "./search.js";

export const Memory = tabbed({
  facts: Facts,
  documents: Documents,
  imports: Imports,
  files: Files,
  search: Search,
  history: History,
});
