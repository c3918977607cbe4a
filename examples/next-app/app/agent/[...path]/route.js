// Next.js bundles each route apart and loads it again after an edit, so instrumentation.js keeps the handler in a global.
const route = (request) => globalThis.agentHandler(request);

export { route as DELETE, route as GET, route as OPTIONS, route as PATCH, route as POST, route as PUT };
