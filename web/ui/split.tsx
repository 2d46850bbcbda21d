import type { ComponentType, ReactNode } from "react";
import { Store, useStore } from "../state/store.js";
import { Loading, Problem } from "./states.js";

function Missing(): ReactNode {
  return <Problem text="This part of the page could not be loaded." onRetry={() => location.reload()} />;
}

/**
 * A view whose code is in a chunk of its own. The chunk is fetched at once, not on first use, since by then the gateway
 * may be away or upgraded. `React.lazy` would hold the view back for 300 ms.
 */
export function split<Props extends object>(loading: Promise<ComponentType<Props>>): ComponentType<Props> {
  const view = new Store<ComponentType<Props>>(Loading);
  loading.then(
    (loaded) => view.set(loaded),
    () => view.set(Missing),
  );
  return function Split(props: Props): ReactNode {
    const View = useStore(view);
    return <View {...props} />;
  };
}
