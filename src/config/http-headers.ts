import { isObject } from "../base/json.js";
import { type Kind, object } from "./kinds.js";
import { checkedHeaders } from "./model-kinds.js";
import type { Settings } from "./settings.js";

type ByOrigin = Settings["httpHeaders"];

/** These belong to the connection. */
const RESERVED = /^(connection|content-length|expect|host|keep-alive|proxy-authorization|transfer-encoding|upgrade)$/i;

export const headersByOrigin: Kind<ByOrigin> = {
  expected:
    'JSON such as {"https://host": {"x-team": "a"}}: origins with no path, and ASCII headers that are not the connection\'s own, as Host is',
  read(value, place) {
    const given = object.read(value, place);
    if (!given) return undefined;
    const found: ByOrigin = {};
    for (const [address, headers] of Object.entries(given)) {
      if (!/^https?:\/\/[^/?#@*]+\/?$/i.test(address) || !URL.canParse(address) || !isObject(headers)) return undefined;
      const { origin } = new URL(address);
      const checked = checkedHeaders(Object.entries(headers));
      if (!checked || Object.keys(checked).some((name) => RESERVED.test(name))) return undefined;
      found[origin] = { ...found[origin], ...checked };
    }
    return found;
  },
};
