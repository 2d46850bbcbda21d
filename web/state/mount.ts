// The page is served by the gateway, or under a path of another app, behind that app's sign-in.

/** What comes before `/workspace` in the address. */
export const BASE_PATH = globalThis.location?.pathname.replace(/\/workspace$/, "") ?? "";

/** Inside another app, a name for whoever is signed in to it, which is empty for nobody. */
export const VISITOR = globalThis.document?.querySelector<HTMLMetaElement>("meta[name=perdure-visitor]")?.content;
