import { render } from "preact";
import { onKeyDown } from "./keys/keyboard";
import { App } from "./shell/App";
import { startServiceWorker } from "./state/push";
import { signInFromAddress } from "./state/sign-in";
import { connect } from "./state/stream";
import "./styles/index.css";

if (!signInFromAddress()) void connect();
addEventListener("hashchange", signInFromAddress);
addEventListener("keydown", onKeyDown);
render(<App />, document.getElementById("app") as HTMLElement);
startServiceWorker();
