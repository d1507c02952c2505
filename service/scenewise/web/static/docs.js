// This starts Swagger UI at /docs, without the validator badge that would come from another host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", deepLinking: true, validatorUrl: null });
