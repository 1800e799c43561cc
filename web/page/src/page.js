export { covers } from "./scope.js";
