# Our changes to the glm-ocr SDK's settings. They are merged over the SDK's packaged
# config.yaml: mappings merge key by key, and a list replaces the SDK's list.
pipeline:
  maas:
    # The SDK's default sends documents to a cloud service.
    enabled: false
  layout:
    # Pages per forward pass on a GPU, across jobs. A CPU takes them one at a time.
    # Each page takes 1 GiB of GPU memory away from vLLM.
    batch_size: 4
    label_task_mapping:
      # The SDK abandons the last five, and footnotes with them.
      text:
        - abstract
        - algorithm
        - content
        - doc_title
        - figure_title
        - paragraph_title
        - reference_content
        - text
        - vertical_text
        - vision_footnote
        - seal
        - formula_number
        - header
        - footer
        - number
        - footnote
        - aside_text
      skip:
        - chart
        - image
        - header_image
        - footer_image
      # A container: its text is in the reference_content regions inside it.
      abandon:
        - reference
