import { api, call, withId } from "../api/client";

export const fetchScreen = (id: string) => call(api.GET("/api/sessions/{id}/screen", withId(id)));
