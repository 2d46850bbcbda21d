import type { Projects, ProjectView } from "../api/project-views.js";
import { route } from "./routes.js";
import type { Transport } from "./transport.js";

export function projectsOver(http: Transport): Projects {
  return {
    list: async () => (await http.json<{ projects: ProjectView[] }>("GET", "/v1/projects")).projects,
    get: async (id) => http.json("GET", route`/v1/projects/${id}`),
    at: (directory) => http.json("GET", "/v1/project", { query: { directory } }),
    start: (body) => http.json("POST", "/v1/projects", { body }),
    resume: async (id) => http.json("POST", route`/v1/projects/${id}/resume`),
    pause: async (id) => http.json("POST", route`/v1/projects/${id}/pause`),
    note: async (id, body) => http.json("POST", route`/v1/projects/${id}/notes`, { body }),
  };
}
