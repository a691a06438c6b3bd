// Reads {saved, inputs} on standard input, and prints what ConvNetJS predicts for each input.
const convnetjs = require("convnetjs");

const { saved, inputs } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const net = saved.nets ? new convnetjs.MagicNet([], []) : new convnetjs.Net();
net.fromJSON(saved);
const first = (saved.nets ? saved.nets[0] : saved).layers[0];

const outputs = inputs.map((values) => {
  const x = new convnetjs.Vol(first.out_sx, first.out_sy, first.out_depth, 0);
  x.w.set(values);
  return Array.from((saved.nets ? net.predict_soft(x) : net.forward(x)).w);
});
console.log(JSON.stringify(outputs));
