// Preact comes from script tags, because its hooks module would need an import map, which is an inline script.
import htm from "../vendor/htm/htm.module.js";

export const { createContext, render } = globalThis.preact;
export const { useContext, useEffect, useId, useLayoutEffect, useRef, useState } = globalThis.preactHooks;
export const html = htm.bind(globalThis.preact.h);
