import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/data.css";

import { render } from "preact";
import { App, type FirstData } from "./app";

const data = JSON.parse(document.getElementById("data")?.textContent ?? "") as FirstData;
render(<App data={data} />, document.body.appendChild(document.createElement("div")));
