import { sentence, words } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html } from "../lib/ui.js";

export const current = (isHere) => (isHere ? "page" : undefined);

/** On a phone a row of tabs scrolls sideways. */
const reveal = (tab) =>
  void (tab && queueMicrotask(() => tab.scrollIntoView({ block: "nearest", inline: "center" })));

/** A section of an agent with several views, of which the route names one. `views` maps names to components. */
export function tabbed(views) {
  return (props) => {
    const [agentId, section, asked] = props.route.parts;
    const shown = Object.hasOwn(views, asked) ? asked : Object.keys(views)[0];
    const tab = (name) =>
      html`<a href=${link([agentId, section, name])} aria-current=${current(name === shown)} ref=${name === shown ? reveal : undefined}>
        ${sentence(words(name))}</a>`;
    return html`
      <nav class="tabs" aria-label=${sentence(section)}>${Object.keys(views).map(tab)}</nav>
      <div class="scroll" key=${shown}>
        <div class="page"><${views[shown]} ...${props} query=${props.route.query} /></div>
      </div>
    `;
  };
}
