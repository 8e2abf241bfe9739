// Decide one row with an exported model, from Node. After `npm install onnxruntime-node`:
//   node predict.mjs loans.onnx '{"amount": 9000, "income": 900, "age": null, "purpose": "business", "opened": "2025-01-31"}'
import { InferenceSession, Tensor } from "onnxruntime-node";

const session = await InferenceSession.create(process.argv[2]);
const row = JSON.parse(process.argv[3]);
const feeds = session.inputMetadata.map(({ name, type }) => [
  name,
  type === "string" ? new Tensor(type, [String(row[name] ?? "")]) : new Tensor(type, Float64Array.of(row[name] ?? NaN)),
]);
const { probabilities, decision, status } = await session.run(Object.fromEntries(feeds));
console.log(JSON.stringify({ decision: decision.data[0], status: status.data[0], probabilities: [...probabilities.data] }));
