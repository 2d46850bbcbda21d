import { createRoot } from "react-dom/client";
import { App } from "./app.js";
import "@fontsource-variable/inter/wght.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/rail.css";
import "./styles/conversation.css";
import "./styles/composer.css";
import "./styles/text.css";
import "./styles/pane.css";
import "./styles/views.css";
import "./styles/project.css";
import { ignoreSecondClicks } from "./ui/double-click.js";
import { Boundary, Problem } from "./ui/states.js";

ignoreSecondClicks();
const root = document.getElementById("root");
if (root) {
  const fallback = <Problem text="The page failed. Your sessions are safe." onRetry={() => location.reload()} />;
  createRoot(root).render(
    <Boundary fallback={fallback}>
      <App />
    </Boundary>,
  );
}
