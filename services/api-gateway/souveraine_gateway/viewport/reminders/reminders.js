import { tabbed } from "../parts/tabs.js";
import { Agenda } from "./agenda.js";
import { Channels } from "./channels.js";

export const Reminders = tabbed({ upcoming: Agenda, channels: Channels });
