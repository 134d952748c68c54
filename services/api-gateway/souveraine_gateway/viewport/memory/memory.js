import { tabbed } from "../parts/tabs.js";
import { Files } from "./files.js";
import { History } from "./history.js";
import { Search } from "./search.js";

export const Memory = tabbed({ files: Files, search: Search, history: History });
