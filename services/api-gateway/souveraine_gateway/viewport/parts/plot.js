import uPlot from "../vendor/uplot/uPlot.esm.js";
import { html, useEffect, useRef } from "../lib/ui.js";

export const DAY_SECONDS = 86_400;
const HEIGHT = 250;
const COLOURS = 6;
const darkness = matchMedia("(prefers-color-scheme: dark)");

/** As a function, so that a redraw picks up the other colour scheme. */
const themed = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

export const colour = (index) => themed(`--series-${index % COLOURS}`);
export const { join, paths, tzDate } = uPlot;

export const axis = (options) => ({
  stroke: themed("--faint"),
  font: "12px system-ui, sans-serif",
  grid: { stroke: themed("--line"), width: 1 },
  ticks: { show: false },
  ...options,
});

/** `options` and `data` are uPlot's. The plot is redrawn when the data changes. */
export function Plot({ label, options, data }) {
  const holder = useRef();
  useEffect(() => {
    const element = holder.current;
    const size = () => ({ width: element.clientWidth, height: HEIGHT });
    const plot = new uPlot({ ...size(), ...options }, data, element);
    const resizing = new ResizeObserver(() => plot.setSize(size()));
    const recolour = () => plot.redraw();
    resizing.observe(element);
    darkness.addEventListener("change", recolour);
    return () => {
      darkness.removeEventListener("change", recolour);
      resizing.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify(data)]);
  return html`<div class="plot" role="img" aria-label=${label} ref=${holder}></div>`;
}
