apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxtemplates.sandlot.dev
spec:
  group: sandlot.dev
  scope: Namespaced
  names:
    kind: SandboxTemplate
    listKind: SandboxTemplateList
    singular: sandboxtemplate
    plural: sandboxtemplates
    categories: [sandlot]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Build, type: string, jsonPath: .status.buildId}
        - {name: Digest, type: string, jsonPath: .status.digest, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A template of the same name, which is built whenever this spec changes.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.image) != has(self.dockerfile)
                  message: give either image or dockerfile
              properties:
                image:
                  description: An OCI image's reference.
                  type: string
                  minLength: 1
                dockerfile:
                  description: A Dockerfile's text. It has no context to copy from.
                  type: string
                  minLength: 1
                resources:
                  description: The default shape of its sandboxes.
                  type: object
                  properties:
                    vcpu: {type: integer, minimum: 1, maximum: 32}
                    memoryMiB: {type: integer, minimum: 512, maximum: 1048576}
                    diskMiB: {type: integer, minimum: 1, maximum: 4194304}
                startCommand:
                  description: Runs before the snapshot that sandboxes start from.
                  type: string
                readyCommand:
                  description: The snapshot is taken once this succeeds.
                  type: string
                tags:
                  description: The tags that move to the new release. The default is latest.
                  type: array
                  minItems: 1
                  items: {type: string}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Building, Ready, Failed]}
                buildId: {type: string, description: The build of the observed generation.}
                digest: {type: string, description: The release that was last built.}
                error: {type: string}
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
