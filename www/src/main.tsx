import { render } from "preact";
import { App } from "./App.js";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/setup.css";
import "./styles/run.css";
import "./styles/charts.css";
import "./styles/tables.css";
import "./styles/inspect.css";
import "./styles/network.css";
import "./styles/lesson.css";
import "./styles/heat-map.css";

render(<App />, document.getElementById("app") ?? document.body);
