import { render } from "preact";
import { onKeyDown } from "./keys/keyboard";
import { App } from "./shell/App";
import { startServiceWorker } from "./state/push";
import { signInFromAddress } from "./state/sign-in";
import { connect } from "./state/stream";
import { ignoreSecondClick } from "./ui/double-clicks";
import "./styles/index.css";

if (!signInFromAddress()) void connect();
addEventListener("hashchange", signInFromAddress);
addEventListener("keydown", onKeyDown);
addEventListener("click", ignoreSecondClick, { capture: true });
render(<App />, document.getElementById("app") as HTMLElement);
startServiceWorker();
