apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: warmpools.sandlot.dev
spec:
  group: sandlot.dev
  scope: Namespaced
  names:
    kind: WarmPool
    listKind: WarmPoolList
    singular: warmpool
    plural: warmpools
    categories: [sandlot]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Template, type: string, jsonPath: .spec.template}
        - {name: Target, type: integer, jsonPath: .status.target}
        - {name: Ready, type: integer, jsonPath: .status.ready}
        - {name: Warming, type: integer, jsonPath: .status.warming}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: VMs of one template and shape that the fleet keeps running ahead of need.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [template]
              x-kubernetes-validations:
                - rule: has(self.ready) != has(self.maxReady)
                  message: give either ready, or maxReady with or without minReady
                - rule: "!has(self.minReady) || (has(self.maxReady) && self.minReady <= self.maxReady)"
                  message: minReady needs a maxReady that is no less
              properties:
                template:
                  description: A template's name, or name:tag.
                  type: string
                  maxLength: 384
                  pattern: '^[A-Za-z0-9_][A-Za-z0-9_.-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?$'
                resources:
                  description: The VMs' shape. What is left out is the template's own.
                  type: object
                  properties:
                    vcpu: {type: integer, minimum: 1, maximum: 32}
                    memoryMiB: {type: integer, minimum: 512, maximum: 1048576}
                    diskMiB: {type: integer, minimum: 1, maximum: 4194304}
                ready:
                  description: Always this many, in the whole fleet.
                  type: integer
                  minimum: 0
                  maximum: 10000
                minReady:
                  description: The fewest, for a pool that follows demand. The default is 0.
                  type: integer
                  minimum: 0
                  maximum: 10000
                maxReady:
                  description: The most, for a pool that follows demand.
                  type: integer
                  minimum: 0
                  maximum: 10000
            status:
              type: object
              properties:
                poolId: {type: string, description: Its id in Sandlot's admin API.}
                target: {type: integer, description: How many VMs it should have now.}
                ready: {type: integer}
                warming: {type: integer}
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
